// Runs once, in the runtime directory: replace the archives' sources with bytecode.

const { loadPyodide } = await import(Deno.args[0]);
const python = await loadPyodide({ indexURL: `${Deno.cwd()}/pyodide` });
python.runPython(await new Response(Deno.stdin.readable).text());
for (const path of ["pyodide/python_stdlib.zip", "numpy.zip"]) {
  python.FS.writeFile("/archive.zip", Deno.readFileSync(path));
  python.globals.get("precompile_archive")("/archive.zip");
  Deno.writeFileSync(path, python.FS.readFile("/archive.zip"));
}
