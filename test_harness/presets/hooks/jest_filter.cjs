// jest's `--filter`, which is given the test files that it found.
"use strict";
const { emit, isChosen, isListing } = require("./events.cjs");

module.exports = (files) => {
  for (const file of files) emit("found", { file });
  if (isListing) emit("end"); // with nothing to run, no reporter starts
  const kept = files.filter(isChosen);
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] }; // jest 30 reads paths, and earlier ones objects
};
