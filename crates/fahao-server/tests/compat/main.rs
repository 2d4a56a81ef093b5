//! Moving to fahao from Leaf, TinyID, UidGenerator and Redis, on real servers and real nodes.

mod altered;
mod import;
mod import_spring;
mod leaf;
mod leaf_snowflake;
mod redis;
mod redis_beside;
mod redis_clients;
mod redis_keys;
mod redis_scripts;
mod support;
mod tinyid;
mod uid_generator;
