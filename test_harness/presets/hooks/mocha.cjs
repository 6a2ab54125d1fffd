// Loaded by mocha's `--require`.
"use strict";
const { resolve } = require("path");
const { emit, explained, isChosen, isListing } = require("./events.cjs");

const isMocha = (value) => typeof value === "function" && value.prototype && value.prototype.loadFilesAsync;
const Mocha = Object.values(require.cache).map((module) => module.exports).find(isMocha);
const { loadFilesAsync, run } = Mocha.prototype;

// Every file is loaded, chosen or not, since any of them may set globals or root hooks for the others.
Mocha.prototype.loadFilesAsync = async function (...options) {
  const { files, suite: root } = this;
  for (const file of files) emit("found", { file: resolve(file) });
  if (isListing) {
    emit("end");
    process.exit(0);
  }
  for (const file of files) {
    const [suites, tests] = [root.suites.length, root.tests.length];
    let isKept = isChosen(resolve(file));
    try {
      this.files = [file];
      await loadFilesAsync.apply(this, options);
    } catch (error) {
      if (isKept) emit("broken", { file: resolve(file), ...explained(error) });
      isKept = false;
      this.ui(this.options.ui); // the old one is still inside the `describe` that threw
    }
    if (!isKept) [root.suites.length, root.tests.length] = [suites, tests];
  }
  this.files = files;
};

Mocha.prototype.run = function (...options) {
  const runner = run.apply(this, options);
  const planned = new Map();
  const filter = (test) => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
  const entry = (test) => {
    const first = (test.retriedTest && test.retriedTest()) || test;
    if (!planned.has(first)) planned.set(first, { file: test.file, key: planned.size, names: test.titlePath() });
    return planned.get(first);
  };
  const report = (test, status, error) => {
    const outcome = { status, seconds: test.duration / 1000, ...(status === "failed" && explained(error)) };
    if (entry(test).status !== "failed") emit("test", Object.assign(entry(test), outcome));
  };
  const failedHooks = [];

  this.suite.eachTest((test) => filter(test) && emit("test", entry(test)));
  runner.on("pass", (test) => report(test, "passed"));
  runner.on("pending", (test) => report(test, "skipped"));
  runner.on("fail", (test, error) => {
    if (test.type === "test") report(test, "failed", error);
    else failedHooks.push([test, error]);
  });
  runner.on("end", () => {
    for (const [hook, error] of failedHooks) {
      const unrun = [];
      if (hook.type === "hook") hook.parent.eachTest((test) => filter(test) && !entry(test).status && unrun.push(test));
      for (const test of unrun) report(test, test.isPending() ? "skipped" : "failed", error);
      if (unrun.every((test) => test.isPending())) emit("broken", { file: hook.parent?.file, ...explained(error) });
    }
    emit("end");
  });
  return runner;
};
