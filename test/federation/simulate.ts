import { commandLine } from "../simulation/seeds.ts";
import { LinkedSimulation } from "./simulation.ts";

await commandLine((stage) => new LinkedSimulation(stage));
