// Keeps the page current from its websocket feed, and says when it is not.

import { patchChildren } from "./patch.js";

// The node sends at least every two seconds, so this much silence means trouble.
const silenceLimit = 5000;
const firstRetry = 250;
const slowestRetry = 4000;

const content = document.getElementById("content");
const status = document.getElementById("feed-status");
let updated = new Date();
let retry = firstRetry;

function showLive(live) {
  const text = live ? "Live" : `No answer since ${updated.toLocaleTimeString()}. Reconnecting…`;
  // A screen reader would announce even an unchanged text.
  if (status.textContent !== text) status.textContent = text;
  status.dataset.tone = live ? "good" : "bad";
  document.body.classList.toggle("stale", !live);
}

function connect() {
  // The query holds the token.
  const url = new URL("feed" + location.search, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  let watchdog = setTimeout(reconnect, silenceLimit);

  function reconnect() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    showLive(false);
    setTimeout(connect, retry);
    retry = Math.min(2 * retry, slowestRetry);
  }

  socket.onclose = reconnect;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(reconnect, silenceLimit);
    const next = document.createElement("template");
    next.innerHTML = data;
    patchChildren(content, next.content);
    updated = new Date();
    retry = firstRetry;
    showLive(true);
  };
}

connect();
