// The price chart, with its forecast cones and trades, and the list of trades that goes with it.
(() => {
  const {symbols, trades, columns} = embedded("price-data");
  const section = document.getElementById("prices"), picker = section.querySelector("select");
  const everyone = section.querySelector("[type=checkbox]"), rows = section.querySelectorAll("[data-trade]");
  const OPENING = narrow ? 40 : 100, CONES = narrow ? 200 : 600;  // bars in view: at first, and the most that show cones
  const BLUE = "47,111,237", GREEN = "#1a9e66", RED = "#dc4b4b";
  const line = new Timeline(section, {opening: OPENING, draw, read});
  let symbol, details, own, chosen;  // the symbol, the places of its bars that have forecasts, its trades, and the one to stress

  const price = (name, bar) => line.price(line.nearest(bar), name === "close" ? 0 : symbol.offsets[name]?.[details.get(bar)] ?? null);
  const step = bar => symbol.step[details.get(bar)];
  const cell = (trade, name) => trade.cells[columns.indexOf(name)];

  function forecastTraces() {
    const shown = line.count > CONES ? [] : Array.from({length: line.count}, (_, index) => line.from + index).filter(bar => details.has(bar));
    const cones = split(shown.filter(bar => price("forecast", bar) !== null), (bar, before) => step(bar) === 1 || bar > before + 1);
    const path = (name, run) => run.map(bar => [bar, price(name, bar)]);
    const edge = (name, cone) => [...(step(cone[0]) === 1 && details.has(cone[0] - 1) ? path("close", [cone[0] - 1]) : []), ...path(name, cone)];
    const edges = (...names) => names.flatMap(name => cones.map(cone => edge(name, cone)));
    const band = (name, low, high, opacity) => trace(name, cones.map(cone => [...edge(low, cone), ...edge(high, cone).reverse()]),
      {fill: "toself", fillcolor: `rgba(${BLUE},${opacity})`, line: {width: 0}});
    const heights = "high" in symbol.offsets ? shown.map(bar => [...path("low", [bar]), ...path("high", [bar])]) : [];
    return [
      band("90% band", "q05", "q95", 0.16), band("50% band", "q25", "q75", 0.24),
      trace("Forecast", edges("forecast"), {line: {color: `rgb(${BLUE})`, width: 1}, showlegend: false}),
      trace("5% stops", edges("low_q05", "high_q95"), {line: {color: "rgba(224,138,30,0.75)", width: 1}}),
      trace("High to low", heights, {line: {color: colour("--muted"), width: 1}, opacity: 0.55, showlegend: false}),
    ];
  }

  function tradeTraces() {
    const seen = own.filter(({bars: [entry, exit]}) => entry < line.from + line.count && exit >= line.from), wide = line.count > CONES;
    const ends = trade => trade.bars.map((bar, end) => [bar, trade.prices[end]]);
    const joins = (name, list, color) => trace(name, list.map(ends), {line: {color, width: 2, dash: "dot"}, showlegend: false});
    const marks = (name, points, symbol, color, size) => trace(name, points.map(point => [point]),
      {mode: "markers", marker: {line: {color: colour("--card"), width: wide ? 0.5 : 1}, symbol, color, size: wide ? 0.65 * size : size}});
    const entries = side => seen.filter(trade => cell(trade, "Side") === side).map(trade => ends(trade)[0]);
    return [
      trace("Chosen", seen.filter(trade => trade === chosen).map(ends), {
        mode: "lines+markers", line: {color: colour("--ink"), width: 5}, marker: {size: 24}, opacity: 0.3, showlegend: false,
      }),
      joins("Won", seen.filter(trade => trade.won), GREEN), joins("Lost", seen.filter(trade => !trade.won), RED),
      marks("Resized", wide ? [] : seen.flatMap(trade => trade.changes).filter(([bar]) => line.inView(bar)), "circle", colour("--ink"), 6),
      marks("Exit", seen.map(trade => ends(trade)[1]), "x", colour("--ink"), 9),
      marks("Long", entries("long"), "triangle-up", GREEN, 13), marks("Short", entries("short"), "triangle-down", RED, 13),
    ];
  }

  function draw() {
    const closes = line.line("Close", place => line.price(place), {line: {color: colour("--muted"), width: line.count > CONES ? 1.2 : 1.8}, showlegend: !narrow});
    return {data: [...forecastTraces(), ...closes, ...tradeTraces()], layout: {}};
  }

  // `marks` are of one bar. At a reversal they are the exit of one trade and the entry of the next.
  function tellTrades(marks, y) {
    const [title, ...lines] = marks.flatMap(({trade, words}) => {
      const told = name => cell(trade, name), parts = Number(told("Parts")?.replaceAll(",", "") ?? 1), at = parts > 1 ? "at a mean of" : "at";
      const what = `${told("Side") === "long" ? "Long" : "Short"}, size ${told("Size")}${parts > 1 ? ` in ${parts} parts` : ""}`;
      return [
        {heading: `${marks.length > 1 ? `${trade.bars[0] < marks[0].bar ? "Exit" : "Entry"}: ` : ""}${what}, profit ${told("Profit")} ${symbol.currency ?? ""}`},
        ...words ? [["Here", words]] : [],
        ["Opened", `${told("Opened")} ${at} ${told("Entry")}`], ["Closed", `${told("Closed")} ${at} ${told("Exit")}`], ["Why", told("Why")],
        ["First stop", told("First stop")],
      ];
    });
    const xs = marks.flatMap(({trade}) => trade.bars.map(bar => line.onScreen(bar)[0]));
    showTip(title.heading, lines, partOf(line.box(), ...xs), "", y);
  }

  function barRows(place) {
    const bar = line.bars[place];
    return [
      ["Close", "close"], ["Low to high", "low", "high"], [`Forecast ${step(bar)} bar${step(bar) > 1 ? "s" : ""} before`, "forecast"],
      ["50% band", "q25", "q75"], ["90% band", "q05", "q95"], ["Buyer's 5% stop", "low_q05"], ["Seller's 5% stop", "high_q95"],
    ].filter(([, name]) => price(name, bar) !== null)
      .map(([label, ...names]) => [label, names.map(name => price(name, bar).toFixed(symbol.digits)).join(" to ")]);
  }

  // The nearest marker within reach, with any other trade's that lies on it; or else the bar.
  function read(event) {
    const {clientX: x, clientY: y} = event, reach = event.pointerType === "mouse" ? 11 : 16;
    const marks = own.flatMap(trade => [...trade.bars.map((bar, end) => [bar, trade.prices[end]]), ...trade.changes]
      .filter(([bar]) => line.inView(bar)).map(([bar, price, words]) => {
        const [left, top] = line.onScreen(bar, price);
        return {trade, bar, words, distance: Math.hypot(left - x, top - y)};
      })).filter(mark => mark.distance < reach);
    if (!marks.length) return line.tell(event, barRows);
    const {bar} = marks.reduce((a, b) => b.distance < a.distance ? b : a);
    tellTrades([...new Map(marks.filter(mark => mark.bar === bar).map(mark => [mark.trade, mark])).values()], y);
  }

  function pick(place) {
    picker.selectedIndex = place;
    line.load(symbol = symbols[place]);
    details = new Map(summed(symbol.detailed).map((bar, index) => [bar, index]));
    own = trades.filter(trade => trade.symbol === place);
    filter();
  }

  function filter() {
    if (!rows.length) return;
    const all = everyone?.checked || symbols.length === 1, total = all ? symbols.reduce((sum, each) => sum + each.trades, 0) : symbol.trades;
    for (const row of rows) row.hidden = !all && trades[row.dataset.trade].symbol !== picker.selectedIndex;
    const listed = [...rows].filter(row => !row.hidden).length, whole = total.toLocaleString("en");
    section.querySelector("#listed").value = `${listed < total ? `${listed} of ${whole}` : whole} trade${total === 1 ? "" : "s"}`
      + `${all ? "" : ` in ${symbol.name}`}, with money in ${symbol.currency ?? "the prices' currency"}.`
      + (listed < total ? " These are the newest, the best and the worst; trades.csv has them all." : "");
  }

  async function goTo(row) {
    chosen = trades[row.dataset.trade];
    section.querySelector("tr.chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    pick(chosen.symbol);
    const [entry, exit] = chosen.bars;
    await line.view((entry + exit) / 2, Math.max(1.5 * (exit - entry), OPENING / 2));
    line.chart.scrollIntoView({block: "nearest"});
    tellTrades([{trade: chosen}], line.onScreen(entry, chosen.prices[0])[1]);
  }

  picker.onchange = () => (pick(picker.selectedIndex), line.reset());
  drawing.push(picker.onchange());
  everyone?.addEventListener("change", filter);
  for (const row of rows) row.onclick = event => (event.preventDefault(), goTo(row));
})();
