// The denoised closes of the whole period, above what was removed from them.
(() => {
  const data = embedded("denoised-data"), BLUE = "#2f6fed", ORANGE = "#e08a1e", GREY = "#8a93a3";
  const value = name => place => line.price(place, data.offsets[name]?.[place] ?? null);
  const removed = place => 100 * (1 - value("denoised")(place) / line.price(place));

  function draw() {
    const near = line.count <= 400;  // further off the lines coincide, so the raw closes lie on top
    return {
      data: [
        ...line.line("Denoised, with later bars", value("denoised"), {line: {color: BLUE, width: near ? 2.2 : 4}, opacity: near ? 1 : 0.3}),
        ...line.line("Causal", value("causal"), {line: {color: ORANGE, width: 1.6}, visible: near}),
        ...line.line("Raw close", place => line.price(place), {line: {color: GREY, width: 1.2}}),
        ...line.line("Removed", removed, {line: {color: GREY, width: 0.8}, yaxis: "y2", showlegend: false}),
      ],
      layout: {
        xaxis: {anchor: "y2"}, yaxis: {domain: [0.32, 1]}, legend: {entrywidth: 0, entrywidthmode: "pixels"},
        yaxis2: {domain: [0, 0.26], title: {text: "Removed"}, ticksuffix: "%", fixedrange: true},
      },
    };
  }

  const rows = place => [
    ...[["Raw close", line.price(place)], ["Denoised", value("denoised")(place)], ["Causal", value("causal")(place)]]
      .filter(([, price]) => price !== null).map(([label, price]) => [label, price.toFixed(data.digits)]),
    ["Removed", `${removed(place).toFixed(3)}%`],
  ];
  const line = new Timeline(document.getElementById("whole"), {opening: Infinity, draw, read: event => line.tell(event, rows)});
  line.load(data);
  drawing.push(line.reset());
})();
