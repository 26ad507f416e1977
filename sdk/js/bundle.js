// For jco's bundler: the host supplies these modules.
export default { external: [/^mortise:/] };
