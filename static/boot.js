// Starts Python. The page is readable, and its links work, before this has finished.
const boot = JSON.parse(document.getElementById("boot").textContent);

// The shell is still fetching the page while Python loads. A page that came whole has no such promise.
const pageShown = window.pageShown ?? Promise.resolve(true);

const earlyInput = [];
const listening = new AbortController();
for (const kind of ["keydown", "click"]) {
  const keep = (event) => {
    if ((event.ctrlKey || event.metaKey) && ["k", "f"].includes(event.key)) event.preventDefault();
    earlyInput.push(event);
  };
  addEventListener(kind, keep, { signal: listening.signal });
}

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: status ${response.status}`);
  return response.arrayBuffer();
}

async function load(options) {
  const { loadPyodide } = await import(`${boot.pyodide}/pyodide.mjs`);
  return loadPyodide({ indexURL: `${boot.pyodide}/`, ...options });
}

async function fromSources() {
  const [pyodide, sources] = await Promise.all([load({}), download(boot.sources)]);
  pyodide.FS.writeFile("/app.zip", new Uint8Array(sources));
  pyodide.runPython("import gc, sys; sys.path.insert(0, '/app.zip'); import threadrail_web.main; gc.freeze()");
  document.documentElement.dataset.boot = "sources";
  return pyodide;
}

async function fromSnapshot() {
  const snapshot = download(boot.snapshot);
  const [pyodide] = await Promise.all([load({ _loadSnapshot: snapshot }), snapshot]);
  (await snapshot).transfer?.(0); // Pyodide has copied it, but would hold on to it
  document.documentElement.dataset.boot = "snapshot";
  return pyodide;
}

const loading = boot.snapshot ? fromSnapshot().catch(fromSources) : fromSources();
loading.catch(() => {}); // reported below, once there is a page to say it on

try {
  if (await pageShown) {
    const pyodide = await loading;
    listening.abort();
    pyodide.pyimport("threadrail_web.main").main(earlyInput);
  }
} catch (error) {
  document.getElementById("boot-failed").hidden = false;
  throw error;
} finally {
  listening.abort();
}
