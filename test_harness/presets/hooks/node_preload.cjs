// Loaded by every Node process of the command. `node --test` starts one for each test file.
"use strict";
const { emit, isChosen } = require("./events.cjs");

// A test's own threads and forks inherit this preload, and are left alone.
const isTestFile = process.env.NODE_TEST_CONTEXT && !process.env.HARNESS_TEST_FILE && process.argv[1];

if (isTestFile && require("worker_threads").isMainThread) {
  const file = require("path").resolve(process.argv[1]);
  process.env.NODE_OPTIONS = process.env.HARNESS_NODE_OPTIONS;
  process.env.HARNESS_TEST_FILE = file;
  emit("found", { file });
  if (!isChosen(file)) process.exit(0);

  // The runner knows where a test was declared, which may be in a helper. This tells the reporter whose it is.
  require("fs").writeSync(1, `harness-file ${JSON.stringify(file)}\n`);

  // The runner takes an exit with 0 for a pass, and loses the tests that had not been reported.
  let isIdle = false;
  process.once("beforeExit", () => (isIdle = true));
  process.on("exit", (status) => {
    if (isIdle || status) return;
    const { stack } = new Error("process.exit(0) was called before the file's tests had ended");
    const caller = /at process\.exit .*\n(.*)/.exec(stack);
    const isForced = caller && caller[1].includes("node:internal/test_runner"); // --test-force-exit
    if (!isForced) emit("broken", { file, detail: stack });
  });
}
