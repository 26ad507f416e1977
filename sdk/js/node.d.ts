/** Lets `tsc` check a project's tests with no `@types/node`, which takes over if it is there. */
declare module "node:*";
