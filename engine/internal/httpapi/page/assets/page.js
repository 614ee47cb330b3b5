// Keeps the page current: fetches it again, and changes only what differs, so
// that focus, selected text and open sections stay as they are.

// The next update comes after restFactor times as long as the last one took, within these bounds.
const shortestMillis = 1000;
const longestMillis = 5000;
const restFactor = 4;
const timeoutMillis = 15000;
const typingMillis = 200;
const copiedMillis = 2000;

const pause = document.getElementById("pause");
const offline = document.getElementById("offline");
const pausedNotice = document.getElementById("paused");
let paused = false;
let timer;
let request;
let tookMillis = 0;
let title = document.title;
let query = location.search;

function cancel() {
  clearTimeout(timer);
  request?.abort();
}

function refresh() {
  cancel();
  // Unlike fetch, this parses HTML without a string passing through the script, which the page's policy forbids.
  request = new XMLHttpRequest();
  request.open("GET", location.pathname + query);
  request.responseType = "document";
  request.timeout = timeoutMillis;
  const began = performance.now();
  request.onload = () => {
    tookMillis = performance.now() - began;
    show(request.status, request.response);
  };
  request.onerror = request.ontimeout = () => retry("Cannot reach the engine.");
  request.send();
}

function show(status, fresh) {
  const unavailable = fresh?.getElementById("unavailable");
  if (status === 401) {
    // Another try would ask for the token again, every few seconds.
    warn("The engine no longer accepts the token. What you see is out of date; reload to give another.");
  } else if (!fresh?.getElementById("status")) {
    retry(`Cannot reach the engine: the answer was HTTP ${status}.`);
  } else if (unavailable && document.querySelector(".mirror")) {
    retry(`This engine cannot carry out a failover now: ${unavailable.textContent}.`);
  } else {
    addressCommands(fresh);
    // During a pause, only a filter or a page that the reader has asked for gets here.
    for (const id of paused ? ["partitions"] : ["updated", "status"]) {
      if (fresh.getElementById(id)) patch(document.getElementById(id), fresh.getElementById(id));
    }
    if (!paused) title = fresh.title;
    warn("");
    schedule();
  }
}

function retry(why) {
  warn(`${why} What you see is from ${shownAt()}.${paused ? "" : " Trying again…"}`);
  schedule();
}

function shownAt() {
  return document.querySelector("#updated time").textContent;
}

function warn(text) {
  // A screen reader would announce the same text again.
  if (offline.textContent !== text) offline.textContent = text;
  document.body.classList.toggle("stale", text !== "");
  showTitle();
}

function showTitle() {
  if (offline.textContent) document.title = "Out of date · kafka-mirror";
  else document.title = paused ? "Updates paused · kafka-mirror" : title;
}

function schedule() {
  clearTimeout(timer);
  if (!paused && !document.hidden) timer = setTimeout(refresh, Math.min(Math.max(restFactor * tookMillis, shortestMillis), longestMillis));
}

// setPaused lasts through links and reloads, for as long as the tab does.
function setPaused(wanted) {
  paused = wanted;
  sessionStorage.setItem("paused", paused);
  pause.textContent = paused ? "Resume updates" : "Pause updates";
  pausedNotice.textContent = paused ? `Updates are paused. What you see is from ${shownAt()}.` : "";
  document.body.classList.toggle("paused", paused);
  showTitle();
}

// addressCommands gives the commands the address in the browser, which the engine does not know behind a proxy.
function addressCommands(page) {
  const endpoint = location.origin + location.pathname.replace(/\/$/, "");
  const quoted = /^[\w:/.-]+$/.test(endpoint) ? endpoint : `'${endpoint.replaceAll("'", "'\\''")}'`;
  for (const place of page.querySelectorAll(".endpoint")) place.textContent = quoted;
}

function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // Unlike navigator.clipboard, this also works on a page that is not served over TLS.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), copiedMillis);
}

// patch makes a node equal to its fresh counterpart. It never moves a child, which would take its focus.
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.matches(".copy") && fresh.matches(".copy")) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const left = [...node.childNodes];
  for (const child of [...fresh.childNodes]) {
    const same = (old) => old.nodeName === child.nodeName && old.id === child.id;
    // A child with an ID is looked for; any other only takes the place of the next.
    const at = (child.id ? left : left.slice(0, 1)).findIndex(same);
    if (at < 0) {
      node.insertBefore(child, left[0] ?? null);
    } else {
      left.splice(0, at).forEach((old) => old.remove());
      patch(left.shift(), child);
    }
  }
  left.forEach((old) => old.remove());
}

// go shows other partitions. The address follows, so that it can be shared.
function go(search, delayMillis) {
  query = search;
  history.replaceState(null, "", location.pathname + query + "#partitions");
  cancel();
  timer = setTimeout(refresh, delayMillis);
}

function applyFilter(event) {
  event.preventDefault();
  const fields = [...new FormData(document.getElementById("filter"))].filter(([, value]) => value !== "");
  go(fields.length > 0 ? `?${new URLSearchParams(fields)}` : "", typingMillis);
}

document.addEventListener("input", applyFilter);
document.addEventListener("submit", applyFilter);
document.addEventListener("click", (event) => {
  if (event.target.matches(".copy")) copy(event.target);
  const link = event.target.closest("#pager a");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(link.search, 0);
  }
});
document.addEventListener("visibilitychange", () => (document.hidden || paused ? schedule() : refresh()));
window.addEventListener("popstate", () => location.search !== query && location.reload());
pause.addEventListener("click", () => {
  setPaused(!paused);
  if (paused) cancel();
  else refresh();
});

pause.hidden = false;
addressCommands(document);
setPaused(sessionStorage.getItem("paused") === "true");
document.body.classList.add("live");
schedule();
