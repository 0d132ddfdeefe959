// Starts Python. The page is readable, and its links work, before this has finished.
const { boot } = JSON.parse(document.getElementById("state").textContent);

// Signing in hands the page's key over in a cookie. Other ports see cookies, so it moves to storage at once.
const handed = document.cookie.match(/(?:^|; )threadrail_key=(\w+)/);
if (handed) {
  try {
    localStorage.setItem("threadrail.key", JSON.stringify(handed[1]));
  } catch {
    document.documentElement.dataset.key = handed[1];
  }
  document.cookie = "threadrail_key=; max-age=0; path=/";
}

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

try {
  const pyodide = await (boot.snapshot ? fromSnapshot().catch(fromSources) : fromSources());
  listening.abort();
  pyodide.pyimport("threadrail_web.main").main(earlyInput);
} catch (error) {
  document.getElementById("boot-failed").hidden = false;
  throw error;
}
