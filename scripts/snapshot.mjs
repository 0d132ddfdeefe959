// Import the frontend in Pyodide and save the interpreter's memory. Run by hatch_build.py, under Deno.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [runtime, sources, output] = Deno.args;
const { loadPyodide } = await import(pathToFileURL(`${runtime}/pyodide.mjs`).href);
const pyodide = await loadPyodide({ indexURL: `${runtime}/`, _makeSnapshot: true });
pyodide.FS.writeFile("/app.zip", readFileSync(sources));
pyodide.runPython("import gc, sys; sys.path.insert(0, '/app.zip'); import threadrail_web.main; gc.collect(); gc.freeze()");
writeFileSync(output, pyodide.makeMemorySnapshot());
