import { commandLine } from "./seeds.ts";

await commandLine();
