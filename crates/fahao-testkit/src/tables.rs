//! The tables of other ID generators, for MySQL and MariaDB.

/// Leaf's table. It names no character set, so the database's applies; table options may be appended.
pub const LEAF_ALLOC: &str = "CREATE TABLE leaf_alloc (
    biz_tag VARCHAR(128) NOT NULL DEFAULT '' PRIMARY KEY,
    max_id BIGINT NOT NULL DEFAULT 1,
    step INT NOT NULL,
    description VARCHAR(256) NULL,
    update_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
) ENGINE=InnoDB";

/// TinyID's counters.
pub const TINY_ID_INFO: &str = "CREATE TABLE tiny_id_info (
    id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    biz_type VARCHAR(63) NOT NULL DEFAULT '',
    begin_id BIGINT NOT NULL DEFAULT 0,
    max_id BIGINT NOT NULL DEFAULT 0,
    step INT DEFAULT 0,
    delta INT NOT NULL DEFAULT 1,
    remainder INT NOT NULL DEFAULT 0,
    create_time TIMESTAMP NOT NULL DEFAULT '2010-01-01 00:00:00',
    update_time TIMESTAMP NOT NULL DEFAULT '2010-01-01 00:00:00',
    version BIGINT NOT NULL DEFAULT 0,
    UNIQUE KEY uniq_biz_type (biz_type)
) ENGINE=InnoDB DEFAULT CHARSET=utf8";

/// TinyID's tokens.
pub const TINY_ID_TOKEN: &str = "CREATE TABLE tiny_id_token (
    id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
    token VARCHAR(255) NOT NULL DEFAULT '',
    biz_type VARCHAR(63) NOT NULL DEFAULT '',
    remark VARCHAR(255) NOT NULL DEFAULT '',
    create_time TIMESTAMP NOT NULL DEFAULT '2010-01-01 00:00:00',
    update_time TIMESTAMP NOT NULL DEFAULT '2010-01-01 00:00:00'
) ENGINE=InnoDB DEFAULT CHARSET=utf8";

/// UidGenerator's worker numbers.
pub const WORKER_NODE: &str = "CREATE TABLE WORKER_NODE (
    ID BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    HOST_NAME VARCHAR(64) NOT NULL,
    PORT VARCHAR(64) NOT NULL,
    TYPE INT NOT NULL,
    LAUNCH_DATE DATE NOT NULL,
    MODIFIED TIMESTAMP NOT NULL,
    CREATED TIMESTAMP NOT NULL
) ENGINE=InnoDB";
