import base, { suite } from "../../vitest.config.ts";

// What `npm test` runs, and the tests of this folder.
export default suite(
  "test/**/*.test.ts",
  base.test?.exclude?.filter((pattern) => !pattern.startsWith("test/windows")),
);
