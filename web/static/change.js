// Sends the changes of the Policies page to the API.
// The admin token stays in its field: it is in no URL and no storage.

const byID = (id) => document.getElementById(id);

function say(tone, text) {
  const outcome = byID("change-outcome");
  outcome.dataset.tone = tone;
  outcome.textContent = text;
}

function confirmed(question) {
  const dialog = byID("confirm");
  byID("confirm-question").textContent = question;
  dialog.showModal();
  // The dialog's close event comes a frame late, and could answer the next question.
  return new Promise((resolve) => {
    dialog.onsubmit = ({ submitter }) => resolve(submitter.value === "yes");
    dialog.oncancel = () => resolve(false);
  });
}

// requestFor throws if a field that the button needs is not filled in.
function requestFor({ action, mode }) {
  const url = new URL(`api/policy/${action}${location.search}`, location.href);
  const token = byID("change-token").value.trim();
  if (!token) throw new Error("Enter the admin token.");
  const options = { method: "POST", headers: { "Wasmlane-Admin-Token": encodeURIComponent(token) } };
  if (action !== "load") return new Request(url, options);

  const field = byID("change-file");
  const [file] = field.files;
  if (!file) throw new Error("Choose a policy's .wasm file.");
  if (file.size > field.dataset.limit) throw new Error(`That file is larger than a policy may be: ${field.dataset.limit / 2 ** 20} MiB.`);
  if (mode === "shadow") url.searchParams.set("shadow", "true");
  if (mode === "canary") url.searchParams.set("canary", byID("change-share").value);
  for (const line of byID("change-params").value.split("\n")) {
    if (line.trim()) url.searchParams.append("param", line);
  }
  return new Request(url, { ...options, body: file });
}

addEventListener("submit", (event) => event.target.id === "change" && event.preventDefault());

addEventListener("click", async ({ target: button }) => {
  if (!button.matches("#change [data-action]")) return;
  // An update resets the form's own attributes, so the mark is on the page.
  const page = document.body;
  if (page.ariaBusy) return;
  const { question, done } = button.dataset;
  try {
    const request = requestFor(button.dataset);
    if (question && !(await confirmed(question))) return;
    // The same request that drops a candidate would, without one, replace the policy in force.
    if (question !== button.dataset.question) throw new Error("The node's policies changed meanwhile, so nothing was sent.");
    page.ariaBusy = "true";
    say("idle", "Waiting for the node…");
    const response = await fetch(request).catch(() => {
      throw new Error("No answer came. The history below shows whether the change was made.");
    });
    if (response.ok) say("good", done);
    else say("bad", await response.text());
  } catch (error) {
    say("bad", error.message);
  } finally {
    page.ariaBusy = null;
  }
});
