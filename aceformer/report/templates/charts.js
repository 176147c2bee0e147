// Draws the charts that Python laid out, each when it first comes out of a fold.
const charts = embedded("chart-data");
const touch = narrow || matchMedia("(pointer: coarse)").matches;
const darkMode = matchMedia("(prefers-color-scheme: dark)");
const colour = name => getComputedStyle(document.body).getPropertyValue(name).trim();
const config = {
  responsive: true, displaylogo: false, displayModeBar: touch ? false : "hover", showTips: false,
  doubleClick: touch ? false : "reset",  // two taps are two readings
  modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
};

function themed(layout) {
  const axis = {
    automargin: true, gridcolor: colour("--rule"), zeroline: false, zerolinecolor: colour("--muted"),
    title: {font: {size: 12}, standoff: 8}, fixedrange: touch, spikecolor: colour("--muted"), spikethickness: -2,
  };
  const template = {data: {heatmap: [{textfont: {color: colour("--ink")}}]}, layout: {
    font: {family: getComputedStyle(document.body).fontFamily, size: narrow ? 10 : 12, color: colour("--muted")},
    paper_bgcolor: colour("--card"), plot_bgcolor: colour("--card"),
    margin: {l: 10, r: 6, t: 10, b: 10},
    legend: {orientation: "h", x: 0, y: 1.01, yanchor: "bottom"},
    hovermode: "x unified",
    modebar: {bgcolor: colour("--card"), color: colour("--muted"), activecolor: colour("--ink")},
    dragmode: touch ? false : "zoom",  // on a phone, a drag must scroll the page
    xaxis: axis, yaxis: axis,
  }};
  // Not in the template, which plotly overlooks for the colours of a unified label.
  const hoverlabel = {bgcolor: colour("--tip"), bordercolor: colour("--muted"), font: {color: colour("--ink"), size: 12}, namelength: -1};
  return {...layout, template, hoverlabel};
}

async function drawVisible() {
  for (const element of document.querySelectorAll("[data-chart]")) {
    if (element.data || element.closest("details:not([open])")) continue;
    const {data, layout} = charts[element.dataset.chart];
    await Plotly.newPlot(element, data, themed(layout), config);
    await new Promise(resolve => setTimeout(resolve));  // let the page paint between charts
  }
}

drawing.push(drawVisible());
addEventListener("toggle", drawVisible, true);
darkMode.addEventListener("change", () =>
  document.querySelectorAll(".js-plotly-plot[data-chart]").forEach(element => Plotly.relayout(element, themed({}))));
