// A reporter for jest.
"use strict";
const { emit, explained } = require("./events.cjs");

module.exports = class {
  onTestResult({ path: file, context }, { testResults, testExecError }) {
    const project = context.config.displayName ? [context.config.displayName.name] : [];
    testResults.forEach(({ ancestorTitles, title, status, duration, failureMessages }, index) => {
      const detail = failureMessages.join("\n");
      emit("test", {
        file,
        key: `${context.config.id} ${index}`,
        names: [...project, ...ancestorTitles, title],
        status: status === "passed" || status === "failed" ? status : "skipped",
        seconds: duration / 1000,
        message: detail.split(/\n +at /)[0].replace(/\n+/g, "\n"),
        detail,
      });
    });
    if (testExecError) emit("broken", { file, ...explained(testExecError) });
  }

  onRunComplete(_, { numTotalTestSuites, testResults }) {
    if (testResults.length >= numTotalTestSuites) emit("end"); // `bail` leaves files out
  }
};
