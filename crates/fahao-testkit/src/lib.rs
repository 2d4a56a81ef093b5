//! Throwaway servers, a fault proxy and the store contract suite.
