/** The store failed, or gave no reply in time. `cause` has the client's error, if there was one. */
export class StoreError extends Error {
  override name = "StoreError";
}

/** A key holds a value that is foreign or damaged. It is left as it is, whatever `onFailure` says. */
export class StoredValueError extends StoreError {
  override name = "StoredValueError";
}
