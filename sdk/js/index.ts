/** Where `#mortise` leads in a project that was started with 0.1.0. */

export * from "./mortise.js";
