// Browsers have it, and Debian 12's TypeScript does not know it yet.
interface Array<T> {
  findLast(isWanted: (element: T) => unknown): T | undefined;
}
