// What every page does beside its charts: the tooltip, the terms, and tables that sort and show that they scroll.
const embedded = id => JSON.parse(document.getElementById(id).textContent);
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
const tip = document.getElementById("tip");
const drawing = [];  // a promise for each chart that the page opens with
const narrow = matchMedia("(max-width: 600px)").matches;
const clamp = (value, least, most) => Math.max(Math.min(value, most), least);

// `rows` are texts, [label, value] pairs or {heading}. The tip never covers the box `clear`, which holds what it describes:
// it stands above or below it, or first tries to stand beside it at the height `y`.
function showTip(title, rows, clear, about = "", y = undefined) {
  const cells = rows.flatMap(row =>
    Array.isArray(row) ? row.map(textContent => create("span", {textContent}))
      : row.heading ? create("strong", {textContent: row.heading}) : create("p", {textContent: row}));
  tip.replaceChildren(create("strong", {textContent: title}), ...cells);
  Object.assign(tip.style, {left: 0, top: 0});
  Object.assign(tip, {hidden: false, className: about});
  const {offsetWidth: width, offsetHeight: height} = tip, room = document.documentElement.clientWidth, GAP = 8;
  const sides = y === undefined ? [] : [clear.left - GAP - width, clear.right + GAP].filter(left => left >= 6 && left + width <= room - 6);
  const above = clear.top - GAP >= height || clear.top > innerHeight - clear.bottom && clear.top + scrollY > height + GAP;
  const [left, top] = sides.length
    ? [sides[0], clamp(y - height / 2, 6, innerHeight - height - 6)]
    : [clamp((clear.left + clear.right - width) / 2, 6, room - width - 6), above ? clear.top - GAP - height : clear.bottom + GAP];
  Object.assign(tip.style, {left: `${left + scrollX}px`, top: `${top + scrollY}px`});
}
// What to keep clear of a chart's `box` when telling of the places `xs`. On a phone, that is all of it.
const partOf = (box, ...xs) => narrow ? box : {top: box.top, bottom: box.bottom, left: Math.min(...xs) - 24, right: Math.max(...xs) + 24};
const hideTip = () => { tip.hidden = true; };
addEventListener("pointerdown", hideTip, true);
addEventListener("keydown", event => event.key === "Escape" && hideTip());

// A term is marked in every label, and in running text where it first stands in its section. Users' names are not.
function markTerms() {
  const terms = embedded("term-data"), met = new Map();
  const pattern = new RegExp(`\\b(?:${terms.map(([, pattern]) => `(${pattern})`).join("|")})(?!\\w)`, "g");
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const parent = text.parentElement, found = [...text.data.matchAll(pattern)];
    if (!found.length || parent.closest("h1, summary, select, time, .facts, .named tbody, .names")) continue;
    const block = parent.closest("th, dt, section, .claim, p, ul");
    const seen = met.get(block) ?? met.set(block, new Set()).get(block);
    const marks = found.map(match => [match, terms[match.slice(1).findIndex(Boolean)]])
      .filter(([, term]) => !seen.has(term) && seen.add(term));
    for (const [match, [name, , meaning]] of marks.reverse()) {
      const word = text.splitText(match.index), mark = create("dfn", {tabIndex: parent.closest("button") ? -1 : 0});
      word.splitText(match[0].length);
      word.replaceWith(mark);
      mark.append(word);
      const explain = () => showTip(name, [`${meaning[0].toUpperCase()}${meaning.slice(1)}.`], mark.getBoundingClientRect());
      Object.assign(mark, {onmouseenter: explain, onfocus: explain, onclick: explain, onmouseleave: hideTip, onblur: hideTip});
    }
  }
}

// A column of figures sorts by value, and any other by its text, which suits ISO dates. A dash comes last.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], sign = heading.ariaSort === "ascending" ? -1 : 1;
  const rows = [...body.rows].map(row => ({row, text: row.cells[heading.cellIndex].textContent}));
  const known = rows.filter(({text}) => text && text !== "–");
  const value = ({text}) => Number(text.split(/:| [A-Za-z]/)[0].replace(/[,%]/g, ""));  // "91%: about right", "0.4 lots"
  const order = known.every(each => !isNaN(value(each)))
    ? (a, b) => value(a) - value(b) : (a, b) => a.text.localeCompare(b.text);
  body.prepend(...known.sort((a, b) => sign * order(a, b)).map(({row}) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  body.closest(".scroll").scrollTop = 0;
}

function showOverflow(box) {
  const hidden = box.scrollWidth - box.clientWidth;
  box.parentElement.classList.toggle("scrolls", hidden > 1);
  box.parentElement.classList.toggle("more", hidden - box.scrollLeft > 1);
}

markTerms();
for (const heading of document.querySelectorAll(".sortable thead th")) heading.onclick = () => sortBy(heading);
const resized = new ResizeObserver(entries => requestAnimationFrame(() => entries.forEach(({target}) => showOverflow(target))));
for (const box of document.querySelectorAll(".wide > .scroll")) {
  resized.observe(box);
  box.onscroll = () => showOverflow(box);
}
