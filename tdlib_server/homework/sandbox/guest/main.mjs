// Start Python, give up the only permission, and exchange lines of JSON with the host.

const buffer = new Uint8Array(1 << 16);

// The host sends one line and then waits, so a read never spans two messages.
function readLine() {
  const decoder = new TextDecoder();
  let line = "";
  while (!line.endsWith("\n")) {
    const byteCount = Deno.stdin.readSync(buffer);
    if (byteCount === null) Deno.exit(0);
    line += decoder.decode(buffer.subarray(0, byteCount), { stream: true });
  }
  return line;
}

function exchangeMessage(message) {
  let bytes = new TextEncoder().encode(`${message}\n`);
  while (bytes.length) bytes = bytes.subarray(Deno.stdout.writeSync(bytes));
  return readLine();
}

const { modules } = JSON.parse(readLine());
const { loadPyodide } = await import(Deno.args[0]);
const python = await loadPyodide({ indexURL: `${Deno.cwd()}/pyodide`, jsglobals: {} });
python.setStdin({ error: true });
python.setStdout({ write: (bytes) => bytes.length });
python.setStderr({ write: (bytes) => bytes.length });

const extractDir = python.runPython("import site; site.getsitepackages()[0]");
python.unpackArchive(Deno.readFileSync("numpy.zip"), "zip", { extractDir });
for (const [name, source] of Object.entries(modules)) {
  const path = `${extractDir}/${name}`;
  python.FS.mkdirTree(python.PATH.dirname(path));
  python.FS.writeFile(path, source);
}

Deno.permissions.revokeSync({ name: "read" });
// Deno needs no permission for these, and they write to disk or start threads.
for (const name of ["caches", "localStorage", "Worker"]) delete globalThis[name];
python.pyimport("guest.server").serve_requests(exchangeMessage);
