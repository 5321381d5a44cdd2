// Keeps the page current from its websocket feed, and says when it is not.

import { holdingPlace } from "./anchor.js";
import { patchChildren } from "./patch.js";

// The server sends at least every two seconds, so this much silence means trouble.
const silenceLimit = 5000;
const firstRetry = 250;
const slowestRetry = 4000;

const content = document.getElementById("content");
const status = document.getElementById("feed-status");
let updated = new Date();
let retry = firstRetry;
let socket;
// timer is the watchdog while there is a socket, and the wait for the next one otherwise.
let timer;

function showLive(live) {
  const text = live ? "Live" : `No answer since ${updated.toLocaleTimeString()}. Reconnecting…`;
  // A screen reader would announce even an unchanged text.
  if (status.textContent !== text) status.textContent = text;
  status.dataset.tone = live ? "good" : "bad";
  document.body.classList.toggle("stale", !live);
}

function after(delay, action) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

function disconnect() {
  const old = socket;
  socket = undefined;
  if (!old) return;
  old.onmessage = old.onclose = null;
  // To close one that is still connecting would put a warning on the console.
  if (old.readyState === WebSocket.CONNECTING) old.onopen = () => old.close();
  else old.close();
}

function reconnect() {
  disconnect();
  showLive(false);
  after(retry, follow);
  retry = Math.min(2 * retry, slowestRetry);
}

// follow feeds the page with the view that its URL names now.
export function follow() {
  disconnect();
  // The query holds the token, and the state of the view.
  const url = new URL("feed" + location.search, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.searchParams.set("view", document.body.dataset.view);
  socket = new WebSocket(url);
  after(silenceLimit, reconnect);
  socket.onclose = reconnect;
  socket.onmessage = ({ data }) => {
    after(silenceLimit, reconnect);
    const next = document.createElement("template");
    next.innerHTML = data;
    holdingPlace(() => patchChildren(content, next.content));
    updated = new Date();
    retry = firstRetry;
    showLive(true);
    content.dispatchEvent(new Event("patched", { bubbles: true }));
  };
}

// A page that is kept for the Back button must not hold a feed.
addEventListener("pagehide", () => {
  clearTimeout(timer);
  disconnect();
});
addEventListener("pageshow", (event) => event.persisted && follow());
follow();
