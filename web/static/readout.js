// Shows a chart's values at the pointer. The server has written them out, one for each step.

const crosshair = document.getElementById("crosshair");
const readout = document.getElementById("readout");
const gap = 12;
let pointer;

function update() {
  const plot = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("svg[data-seconds]");
  const box = plot?.getBoundingClientRect();
  const share = plot && (pointer.x - box.left) / box.width;
  const rows = [...(plot?.querySelectorAll("[data-values]") ?? [])].flatMap((series) => rowAt(series.dataset, share));
  crosshair.hidden = readout.hidden = rows.length === 0;
  if (readout.hidden) return;

  const when = document.createElement("p");
  when.className = "muted";
  when.textContent = `${Math.round((1 - share) * plot.dataset.seconds)} s ago`;
  readout.replaceChildren(when, ...rows);
  Object.assign(crosshair.style, { left: `${pointer.x}px`, top: `${box.top}px`, height: `${box.height}px` });
  const left = share < 0.5 ? pointer.x + gap : pointer.x - gap - readout.offsetWidth;
  Object.assign(readout.style, { left: `${left}px`, top: `${box.top}px` });
}

function rowAt({ name, kind, shade, values }, share) {
  const steps = values.split("|");
  const text = steps[Math.floor(share * steps.length)];
  if (!text) return [];
  const row = document.createElement("p");
  const value = document.createElement("b");
  value.textContent = text;
  row.className = "key";
  Object.assign(row.dataset, { kind, shade });
  row.append(name, " ", value);
  return [row];
}

addEventListener("pointermove", (event) => {
  pointer = event;
  update();
});
addEventListener("scroll", update);
addEventListener("patched", update);
