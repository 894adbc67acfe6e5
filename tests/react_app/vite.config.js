// The test's server puts the address of its second host in the place of this name.
export default { base: "http://assets.invalid/", esbuild: { jsx: "automatic" }, build: { assetsInlineLimit: 0 } };
