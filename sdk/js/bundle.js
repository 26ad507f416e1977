// For jco's bundler: the host supplies these modules, and the engine has big integers.
export default { external: [/^mortise:/], transform: { target: "es2022" } };
