// Holds a build of lib.rs to the training libraries' own answers, and to the oracles.
// Usage: node check.mjs MODULE.wasm SIMD_LEVEL

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";

import { Explainer } from "./explainer.mjs";

const [modulePath, simd] = process.argv.slice(2);
const module = await WebAssembly.compile(readFileSync(modulePath));
const fixtures = new URL("../../../../fixtures/", import.meta.url);
const read = (name) => readFileSync(new URL(name, fixtures));

function readCsv(name) {
  const lines = read(name).toString().trim().split("\n");
  return lines.slice(1).map((line) => line.split(","));
}

function assertClose(got, wanted, tolerance) {
  assert.ok(wanted.length > 0);
  assert.equal(got.length, wanted.length);
  for (const [place, value] of got.entries()) {
    const isClose = value !== null && Math.abs(value - wanted[place]) <= tolerance;
    assert.ok(isClose, `number ${place} is ${value}, and should be ${wanted[place]}`);
  }
}

const credit = await Explainer.load(module, read("credit/model.json"));
const applicants = readCsv("credit/applicants.csv").map((row) => row.slice(1));
const customers = readCsv("credit/customers.csv").map((row) => row.slice(0, -1));

test(`the module runs on ${simd}`, () => assert.equal(credit.simd, simd));

test("the credit model gives XGBoost's contributions", () => {
  const contributions = readCsv("credit/xgboost-contributions.csv");
  const wanted = contributions.flatMap((row) => row.slice(0, -1).map(Number));
  assertClose(credit.explain({ method: "path", rows: applicants }).values, wanted, 1e-6);
});

// One row takes other kernels than many do, and so does one background row.
for (const method of ["path", "interventional", "ig"]) {
  test(`the credit model gives the oracle's ${method} values`, () => {
    for (const [nRows, nBackground] of [[1, 1], [1, 100], [500, 1], [100, 20]]) {
      const rows = customers.slice(0, nRows);
      const background = customers.slice(-nBackground);
      const wanted = credit.explain({ method, rows, background, brute_force: true });
      assertClose(credit.explain({ method, rows, background }).values, wanted.values, 1e-12);
    }
  });
}

test("bad input is an error, and leaves the module usable", async () => {
  await assert.rejects(Explainer.load(module, read("credit/applicants.csv")), /model/);
  assert.throws(() => credit.explain({ method: "path", rows: [["1"]] }), /should have 6 cells/);
  assert.equal(credit.explain({ method: "path", rows: applicants }).predictions.length, 3);
});

test("a count that does not fit in 32 bits is refused", async () => {
  const text = read("models/lightgbm-categories.txt").toString();
  const damaged = text.replace(/max_feature_idx=\d+/, "max_feature_idx=4294967295");
  await assert.rejects(Explainer.load(module, Buffer.from(damaged)), /4294967295/);
});

for (const name of readdirSync(new URL("models", fixtures))) {
  if (!name.endsWith(".expected.json")) continue;
  const expected = JSON.parse(read(`models/${name}`));
  test(`${expected.model} gives its library's answers`, async () => {
    const { rows, background, tolerance } = expected;
    const explainer = await Explainer.load(module, read(`models/${expected.model}`));
    const got = explainer.explain({ method: "interventional", rows, background });
    assertClose(got.predictions, expected.raw, tolerance);
    assertClose(got.values, expected.interventional, tolerance);
    if (expected.path) {
      assertClose(explainer.explain({ method: "path", rows }).values, expected.path, tolerance);
    }
  });
}
