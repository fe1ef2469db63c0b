const all = (selector) => [...document.querySelectorAll(selector)];
const { trials, staircases, least, floor, shown } = JSON.parse(document.getElementById("data").textContent);
// In CSS pixels. The printed width fits A4 and Letter.
const PRINTED_WIDTH = 680;
const NARROW_WIDTH = 450;

for (const box of all(".plot")) {
  const { data, layout, views } = JSON.parse(box.firstElementChild.textContent);
  for (const trace of data) trace.hovertext = trace.keys?.map((key) => trials[key].hover);
  // A narrow chart has room for only every other label.
  const everyOther = (items) => items.filter((_, index) => index % 2 === 0);
  for (const view of box.clientWidth < NARROW_WIDTH ? Object.values(views ?? {}) : []) {
    for (const part of ["tickvals", "ticktext"]) view[`xaxis.${part}`] = everyOther(view[`xaxis.${part}`]);
  }
  box.views = views;
  // On a touch screen a swipe should scroll the page, not zoom the chart.
  const touch = matchMedia("(pointer: coarse)").matches;
  layout.dragmode = touch ? false : "zoom";
  // Naming the buttons leaves out any that would send the chart to a website.
  const modeBarButtons = touch ? [] : [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  const config = { responsive: true, displaylogo: false, displayModeBar: !touch && "hover" };
  Plotly.newPlot(box, data, layout, { ...config, modeBarButtons });
}

if (document.getElementById("explorer")) explore();

function explore() {
  const charts = all("#tradeoffs .plot");
  const control = document.getElementById("control");
  const card = document.getElementById("picked");
  const [name, figures, code, format] = card.querySelectorAll("b, span, code, select");
  let picked;

  function pick(key) {
    const trial = trials[(picked = key)];
    name.textContent = trial ? `${trial.name}:` : "No trial that meets the requirements keeps that much.";
    figures.textContent = trial?.figures ?? "";
    code.parentElement.hidden = !trial;
    const ending = { "": "", onnx: ".onnx", c: ".h" }[format.value];
    const option = format.value && ` --format ${format.value}`;
    code.textContent = trial ? `${trial.export}${option} -o ${trial.out}${ending}` : "";
    for (const row of all("#front tbody tr")) row.classList.toggle("picked", row.dataset.key === key);
    for (const chart of charts) {
      const trace = chart.data.find((each) => each.keys?.includes(key));
      const [x, y] = ["x", "y"].map((axis) => [trace ? [trace[axis][trace.keys.indexOf(key)]] : []]);
      Plotly.restyle(chart, { x, y }, chart.data.length - 1);
    }
  }

  // A staircase has rising merits, each with the loss and the key of the cheapest that keeps it.
  function pickCheapest(score) {
    const steps = staircases[control.cost.value].flatMap((stairs) =>
      stairs.filter(([top]) => top >= score - 1e-9).slice(0, 1),
    );
    pick(steps.sort((a, b) => a[1] - b[1] || b[0] - a[0])[0]?.[2]);
  }

  function showView(whole) {
    for (const chart of charts) Plotly.relayout(chart, structuredClone(chart.views[whole ? "whole" : "band"]));
  }

  let wanted = least;
  const scores = Object.values(staircases).flat(2).map(([score]) => score);
  const ends = [floor, Math.max(floor, ...scores)].map((merit) => shown * merit).sort((a, b) => a - b);
  const percent = shown === 100;
  [control.slider.min, control.slider.max] = percent ? [Math.floor(ends[0]), Math.floor(100 * ends[1]) / 100] : ends;
  control.slider.value = control.least.value = percent ? (100 * least).toFixed(2) : (shown * least).toPrecision(4);
  control.addEventListener("submit", (event) => event.preventDefault());
  control.addEventListener("input", ({ target }) => {
    if (target !== control.cost) {
      control[target === control.least ? "slider" : "least"].value = target.value;
      wanted = target.value / shown;
    }
    pickCheapest(wanted);
  });
  format.addEventListener("input", () => pick(picked));
  for (const chart of charts) {
    chart.on("plotly_click", ({ points: [point] }) => pick(point.data.keys[point.pointIndex]));
  }
  for (const row of all("#front tbody tr")) {
    row.addEventListener("click", () => pick(row.dataset.key));
    row.addEventListener("keydown", (event) => event.key === "Enter" && pick(row.dataset.key));
  }
  for (const box of all("#tradeoffs .key input")) {
    box.addEventListener("input", () => {
      for (const chart of charts) {
        const own = chart.data.flatMap((trace, index) => (trace.series === box.value ? [index] : []));
        if (own.length) Plotly.restyle(chart, { visible: box.checked }, own);
      }
    });
  }
  document.getElementById("whole").addEventListener("input", ({ target }) => showView(target.checked));
  showView(false);
  pickCheapest(wanted);
}

// A page that is opened from a file, or inside MLflow, may be denied the clipboard's own API.
for (const button of all(".command button")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.parentElement.firstElementChild);
    document.execCommand("copy");
  });
}

// Plotly draws at a fixed size and does not see the paper's, and a wide table would be cut off.
addEventListener("beforeprint", () => {
  for (const details of all("details")) details.open = true;
  for (const table of all("#front table")) {
    table.style.cssText = "width: min-content; zoom: 1";
    table.style.cssText = `--printed-zoom: ${Math.min(1, PRINTED_WIDTH / table.offsetWidth)}`;
  }
  for (const box of all(".plot")) {
    Plotly.relayout(box, { width: PRINTED_WIDTH, height: box.closest(".small") ? 220 : 360 });
  }
});
addEventListener("afterprint", () => {
  for (const box of all(".plot")) Plotly.relayout(box, { width: null, height: null, autosize: true });
});

for (const heading of all(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...body.rows].sort((...pair) => {
      const [a, b] = pair.map((row) => row.cells[heading.cellIndex]);
      const emptyLast = !a.textContent - !b.textContent;
      const numbers = a.dataset.order - b.dataset.order;
      return emptyLast || sign * (isNaN(numbers) ? a.textContent.localeCompare(b.textContent) : numbers);
    });
    body.append(...rows);
  });
}
