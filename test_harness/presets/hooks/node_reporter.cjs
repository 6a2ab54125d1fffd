// A reporter for `node --test`. Tests are reported depth first, one file after another.
"use strict";
const { ChildProcess } = require("child_process");
const { resolve } = require("path");
const { emit, explained, isChosen } = require("./events.cjs");

// The preload ends a file that was not chosen. Not starting Node for it is many times faster.
const { spawn } = ChildProcess.prototype;
ChildProcess.prototype.spawn = function (options) {
  const isTestFile = (options.envPairs || []).some((pair) => pair.startsWith("NODE_TEST_CONTEXT="));
  const file = isTestFile && resolve(options.args.at(-1));
  if (!file || isChosen(file) || !require("fs").existsSync(file)) return spawn.call(this, options);
  emit("found", { file });
  return spawn.call(this, { ...options, file: "/bin/sh", args: ["sh", "-c", ":"] });
};

const causeOf = (error) => explained(error.cause ?? error);
const isSet = (flag) => flag !== undefined && flag !== false;

module.exports = async function* (events) {
  let file, printed = "", count = 0;
  const open = []; // the running test and those around it, each with the results below it

  for await (const { type, data } of events) {
    if (type === "test:stdout" || type === "test:stderr") {
      const marker = /^harness-file (".*")$/m.exec(data.message);
      if (marker) [file, open.length] = [JSON.parse(marker[1]), 0];
      if (type === "test:stderr") printed = (printed + data.message.replace(/\n?$/, "\n")).slice(-8000);
      yield data.message;
    } else if (type === "test:diagnostic" && data.file) {
      printed += `${data.message}\n`;
    } else if (type === "test:plan" && data.nesting === 0) {
      emit("end");
    } else if (type === "test:start") {
      open.splice(data.nesting, Infinity, { name: data.name, below: [] });
    } else if (type === "test:pass" || type === "test:fail") {
      const { error, duration_ms, type: kind } = data.details;
      if (data.nesting === 0 && resolve(data.name) === data.file) {
        // The file itself: it declared no test, or failed apart from its tests.
        if (error) emit("broken", { file: data.file, message: error.signal || error.message, detail: printed });
        else if (isChosen(data.file)) emit("test", { file: data.file, key: "", names: [], status: "passed" });
        printed = "";
        continue;
      }
      const names = [...open.slice(0, data.nesting).map((test) => test.name), data.name];
      const below = open[data.nesting]?.below ?? [];
      const isSkipped = isSet(data.skip) || isSet(data.todo);
      const status = isSkipped ? "skipped" : error ? "failed" : "passed";
      const result = { file: file ?? data.file, key: count++, names, status, seconds: duration_ms / 1000 };
      if (status === "failed") Object.assign(result, causeOf(error));
      result.cancelled = error?.failureType === "cancelledByParent";

      const isOwn = status === "failed" && error.failureType !== "subtestsFailed";
      const failed = below.filter((test) => test.status === "failed");
      const cancelled = isOwn ? failed.filter((test) => test.cancelled) : [];
      for (const test of cancelled) emit("test", Object.assign(test, causeOf(error)));
      for (const test of isSkipped ? failed : []) emit("test", Object.assign(test, { status }));

      // A suite is no test, so it has a result only for a failure that none of its tests shows.
      const isHidden = status === "failed" && (isOwn ? !cancelled.length : !failed.length);
      if (kind !== "suite" || (isSkipped && !below.length)) {
        if (below.length) result.seconds = 0;
        if (failed.length && !isOwn) Object.assign(result, { message: failed[0].message, detail: failed[0].detail });
        emit("test", result);
        below.push(result);
        yield `${status} ${names.join(" > ")}\n`;
      } else if (isHidden) {
        emit("broken", result);
        below.push(result);
      }
      for (const test of data.nesting ? below : []) open[data.nesting - 1]?.below.push(test);
    }
  }
};
