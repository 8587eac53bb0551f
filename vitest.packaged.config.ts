import { suite } from "./vitest.config.ts";

// The tests that install the packed package, and so need an npm registry.
export default suite("test/{install,hosts}/**/*.test.ts");
