/** No ID could be issued. */
export class FahaoError extends Error {
  override readonly name = "FahaoError";

  /**
   * @param code The server's, such as `unknown_sequence`, or `unavailable` if none gave a usable answer.
   * @param detail What happened and what to do.
   * @param retryable Whether the cause is an outage, so that the same call may succeed later.
   */
  constructor(
    readonly code: string,
    readonly detail: string,
    readonly retryable = false,
  ) {
    super(`${code}: ${detail}`);
  }
}

/** An outage, or a quota of which only `fits` IDs are left. */
export class Outage extends FahaoError {
  constructor(
    code: string,
    detail: string,
    readonly fits: number,
  ) {
    super(code, detail, true);
  }
}

export function closed(): FahaoError {
  return new FahaoError("unavailable", "this client has been closed; make a new one");
}

export function messageOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  return error instanceof Error ? error.message : String(error);
}
