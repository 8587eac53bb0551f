import * as fc from "fast-check";

fc.configureGlobal({
  seed: Number(process.env.PARLEY_TEST_SEED ?? 1),
  numRuns: Number(process.env.PARLEY_TEST_RUNS ?? 300),
});

export { fc };

/** Any Unicode, with line breaks and tabs more often than chance would give them. */
export const anyText = fc.string({
  unit: fc.oneof(fc.string({ unit: "binary", maxLength: 3 }), fc.constantFrom("\n", "\t", '"', "\\")),
});
