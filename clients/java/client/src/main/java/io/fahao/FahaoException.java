package io.fahao;

/** No ID could be issued. {@link #code()} says why. */
public final class FahaoException extends RuntimeException {
  private static final long serialVersionUID = 1;

  static final String BAD_REQUEST = "bad_request";
  static final String EXHAUSTED = "exhausted";
  static final String INTERRUPTED = "interrupted";
  static final String UNKNOWN_KEY = "unknown_key";
  static final String UNAVAILABLE = "unavailable";

  private final String code;
  private final boolean retryable;

  /** How many IDs are left of the quota that refused, or 0. */
  private long fits;

  private FahaoException(String code, boolean retryable, String message, Throwable cause) {
    super(message, cause);
    this.code = code;
    this.retryable = retryable;
  }

  static FahaoException retryable(String code, String detail, Throwable cause) {
    return new FahaoException(code, true, code + ": " + detail, cause);
  }

  static FahaoException refused(String code, String detail) {
    return new FahaoException(code, false, code + ": " + detail, null);
  }

  FahaoException withFits(long fits) {
    this.fits = fits;
    return this;
  }

  long fits() {
    return fits;
  }

  /** One failure reaches many callers, and each needs a stack trace of its own. */
  FahaoException forCaller(String note) {
    return new FahaoException(code, retryable, getMessage() + note, this);
  }

  /**
   * The server's stable error code, such as {@code unknown_sequence}, {@code unauthorized}, {@code
   * exhausted} or {@code store_unavailable}. The client adds two: {@code unavailable} when no
   * server gave a usable answer in time, and {@code interrupted}.
   */
  public String code() {
    return code;
  }

  /** Whether the cause is an outage, so that the same call may succeed later. */
  public boolean isRetryable() {
    return retryable;
  }
}
