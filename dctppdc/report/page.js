const hovers = JSON.parse(document.getElementById("hovers").textContent);

for (const box of document.querySelectorAll(".plot")) {
  const { data, layout } = JSON.parse(box.firstElementChild.textContent);
  for (const trace of data) trace.hovertext = trace.keys?.map((key) => hovers[key]);
  // Naming the buttons leaves out any that would send the chart to a website.
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  Plotly.newPlot(box, data, layout, { responsive: true, displaylogo: false, modeBarButtons });
}

for (const heading of document.querySelectorAll(".sortable th")) {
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
