// Reads a chart's bar at the pointer, and finds a symbol. The page is whole without it.
(() => {
  const cursor = create("div", {className: "cursor"});

  function read({currentTarget: plot, clientX: x, clientY: y}) {
    const {past, ahead, now} = JSON.parse(plot.parentElement.dataset.readings), box = plot.getBoundingClientRect();
    const share = (x - box.left) / box.width, coming = share >= now;
    const [times, columns] = coming ? ahead : past, [start, width] = coming ? [now, 1 - now] : [0, now];
    const bar = clamp(Math.floor(times.length * (share - start) / width), 0, times.length - 1);
    const left = box.width * (start + width * (bar + (coming ? 1 : 0.5)) / times.length);
    plot.append(cursor);
    cursor.style.left = `${left}px`;
    const rows = Object.entries(columns).map(([label, cells]) => [label, cells[bar]]);
    showTip(coming ? `Forecast for ${times[bar]}` : times[bar], rows, partOf(box, box.left + left), "bar", y);
  }

  for (const plot of document.querySelectorAll(".plot")) {
    plot.onpointermove = event => event.pointerType === "mouse" && read(event);
    plot.onpointerup = read;
    plot.onpointerleave = event => event.pointerType === "mouse" && hideTip();
  }

  document.querySelector("#overview input")?.addEventListener("input", ({target}) => {
    for (const link of document.querySelectorAll("#overview tbody a")) {
      const hidden = !link.textContent.toLowerCase().includes(target.value.trim().toLowerCase());
      link.closest("tr").hidden = document.querySelector(link.hash).hidden = hidden;
    }
  });
})();
