// Changes the view's URL without leaving the page, so that focus and scroll stay, and handles the keys.

import { follow } from "./live.js";

const typingPause = 120;
let typing;

function show(url) {
  history.replaceState(null, "", url);
  follow();
}

function filter(form) {
  const url = new URL(location);
  url.searchParams.delete("page");
  for (const { name, value } of form.querySelectorAll("[type=search], select")) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  show(url);
}

addEventListener("input", ({ target: { form } }) => {
  if (form?.id !== "filter") return;
  clearTimeout(typing);
  typing = setTimeout(filter, typingPause, form);
});

addEventListener("submit", (event) => {
  if (event.target.id !== "filter") return;
  event.preventDefault();
  filter(event.target);
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  show(link.href);
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea, dialog")) return;
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search) {
    event.preventDefault();
    search.select();
  } else if (/^[1-9]$/.test(event.key)) {
    document.querySelectorAll("#menu a")[event.key - 1]?.click();
  }
});
