// Keeps the rows in sight in their place when others come or go above them.
// A browser does so by itself, but not inside a table that can scroll sideways.

// holdingPlace calls change, and then scrolls by as much as most visible rows have moved.
// Rows that only swap places agree on no distance, and so move nothing.
export function holdingPlace(change) {
  const top = (row) => row.getBoundingClientRect().top;
  const rows = scrollY > 0 ? [...document.querySelectorAll("tr[id], li[id]")] : [];
  const visible = rows.map((row) => [row, top(row)]).filter(([, y]) => y >= 0 && y < innerHeight);
  change();
  const moves = visible.filter(([row]) => row.isConnected).map(([row, y]) => top(row) - y);
  const middle = moves.sort((a, b) => a - b)[moves.length >> 1];
  if (2 * moves.filter((move) => Math.abs(move - middle) < 1).length > visible.length) scrollBy(0, middle);
}
