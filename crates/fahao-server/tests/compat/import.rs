//! `fahao import`, and `fahao doctor` and `fahao serve` on its result.

use fahao_testkit::tables::LEAF_ALLOC;
use fahao_testkit::{Kind, Node};

use crate::support::{Database, assert_contains, launch, patient, refusal, shared};

const LEAF: &str = "leaf.name=com.example.ids
leaf.segment.enable=true
leaf.jdbc.url=jdbc:mysql://db.example:3306/leaf?useUnicode=true&useSSL=false
leaf.jdbc.username=leaf
leaf.jdbc.password=p@ss/w:rd#1
leaf.snowflake.enable=true
leaf.snowflake.zk.address=zk1.example:2181,zk2.example:2181/ids
leaf.snowflake.port=8080
";

const TINYID: &str = "server.port=9998
server.context-path=/ids
batch.size.max=500
datasource.tinyid.names=primary,secondary
datasource.tinyid.primary.driver-class-name=com.mysql.jdbc.Driver
datasource.tinyid.primary.url=jdbc:mysql://db1.example:3306/db1?autoReconnect=true
datasource.tinyid.primary.username=tiny
datasource.tinyid.primary.password=one
datasource.tinyid.primary.maxActive=10
datasource.tinyid.secondary.url=jdbc:mysql://db2.example/db2
datasource.tinyid.secondary.username=tiny
datasource.tinyid.secondary.password=two
";

pub const DOCTOR: [&str; 5] = ["doctor", "--config", "fahao.toml", "--store-timeout", "30s"];

/// Makes the result the node's configuration, and returns it with the notes.
pub fn import(node: &Node, system: &str, properties: &str) -> (toml::Table, String) {
    node.write("old.properties", properties);
    let output = node.cli(&["import", system, "old.properties"]);
    let [config, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{notes}");
    node.write("fahao.toml", &config);
    (config.parse().unwrap(), notes)
}

#[test]
fn leafs_file_is_carried_over_in_both_spellings() {
    let node = launch().prepare();
    let (config, notes) = import(&node, "leaf", LEAF);
    let expected = toml::toml! {
        http = "127.0.0.1:8080"
        allow_anonymous = true
        store = "mysql://leaf:p%40ss%2Fw%3Ard%231@db.example:3306/leaf?ssl-mode=disabled"
        coordinator = "zk://zk1.example:2181,zk2.example:2181/snowflake/com.example.ids/fahao?chroot=/ids"
        [sequences.snowflake]
        kind = "snowflake"
        layout = "leaf"
        workers = { leaf = "com.example.ids" }
    };
    assert_eq!(config, expected);
    for left_out in ["useUnicode", "leaf.snowflake.port"] {
        assert_contains(&notes, left_out);
    }
    assert!(!notes.contains("p@ss"));

    let starter = LEAF.replace("leaf.jdbc.", "leaf.segment.").replace("zk.address", "address");
    assert_eq!(import(&node, "leaf", &starter).0, expected);
    let (config, notes) =
        import(&node, "leaf", &LEAF.replace("snowflake.enable=true", "snowflake.enable=no"));
    assert_eq!(config.keys().collect::<Vec<_>>(), ["http", "allow_anonymous", "store"]);
    assert_contains(&notes, "leaf.snowflake.enable is \"no\"");
}

#[test]
fn tinyids_file_is_carried_over_with_all_its_databases() {
    let (config, notes) = import(&launch().prepare(), "tinyid", TINYID);
    let expected = toml::toml! {
        http = "127.0.0.1:9998"
        store = "mysql://tiny:one@db1.example:3306/db1"
        tinyid_stores = ["main", "tinyid-secondary"]
        [stores.tinyid-secondary]
        url = "mysql://tiny:two@db2.example/db2"
    };
    assert_eq!(config, expected);
    for left_out in ["autoReconnect", "\"/ids\"", "batch.size.max", "primary.maxActive"] {
        assert_contains(&notes, left_out);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let node = launch().prepare();
    for (system, clean) in [("leaf", LEAF), ("tinyid", TINYID)] {
        let expected = import(&node, system, clean);
        let spaced =
            clean.lines().map(|line| format!("  {} \t\n", line.replacen('=', " = ", 1).replace(',', ", ")));
        let variants = [
            clean.replace('\n', "\r\n"),
            format!("\u{feff}{clean}"),
            format!(
                "\u{feff}# 数据库配置：主库\r\n{}",
                clean.replace('\n', "\r\n\r\n# 见 D:\\users\\说明\r\n")
            ),
            spaced.collect(),
            clean.replace(':', "\\:"),
            clean.trim_end().into(),
        ];
        for variant in variants {
            assert_eq!(import(&node, system, &variant), expected, "{variant}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_carried_over_is_refused_with_the_reason() {
    let node = launch().prepare();
    let cases = [
        ("leaf", TINYID.to_owned(), "neither of Leaf's modes"),
        ("tinyid", LEAF.into(), "no datasource.tinyid.names"),
        (
            "leaf",
            LEAF.replace("enable=true", "enable='true'"),
            "leaf.segment.enable is \"'true'\" and not true",
        ),
        ("leaf", "leaf.segment.enable=true".into(), "leaf.jdbc.url is empty"),
        ("leaf", LEAF.replace("jdbc:mysql", "jdbc:oracle"), "no JDBC URL of MySQL"),
        ("leaf", LEAF.replace("3306/leaf", "3306"), "names no database"),
        ("tinyid", TINYID.replace("secondary.url", "secondary.uri"), "secondary.url is missing"),
    ];
    for (system, properties, why) in cases {
        node.write("old.properties", &properties);
        assert_contains(&refusal(&node, &["import", system, "old.properties"]), why);
    }
    assert_contains(&refusal(&node, &["import", "leaf", "absent"]), "cannot read absent");
}

#[test]
fn leafs_account_passes_doctor_untouched_and_serves_once_a_dba_has_run_the_sql() {
    let database =
        Database::new(&[LEAF_ALLOC, "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('order', 100)"]);
    let grant = |table| database.sql(&format!("GRANT SELECT, INSERT, UPDATE ON {table} TO leaf"));
    database.sql("CREATE USER leaf IDENTIFIED BY 'p@ss/w:rd#1'");
    grant("leaf_alloc");
    let zookeeper = shared(Kind::Zookeeper);
    let properties = LEAF
        .replace("jdbc:mysql://db.example:3306/leaf", &database.jdbc_url())
        .replace("zk1.example:2181,zk2.example:2181", &format!("127.0.0.1:{}", zookeeper.port()));
    let node = patient().prepare();
    import(&node, "leaf", &properties);

    let report = refusal(&node, &DOCTOR);
    let sql: Vec<_> = report.lines().filter(|line| line.starts_with("CREATE TABLE")).collect();
    assert_eq!(sql.len(), 2, "Leaf's table is there already: {report}");
    database.sql(&sql.concat());
    grant("fahao_records");
    grant("fahao_counters");

    let before = database.dump();
    let report = node.run(&DOCTOR);
    assert_contains(&report, "1 can be served beside the old servers");
    assert_contains(&report, "Safe to run");
    assert_eq!(database.dump(), before);
    assert!(!node.dir().join("data").exists());

    node.start();
    assert_eq!(node.get("/api/segment/get/order").body, "1");
    assert_eq!(node.get("/api/snowflake/get/any").ok().body.parse::<u64>().unwrap() >> 12 & 1023, 1);
}

#[test]
fn tinyids_databases_pass_doctor_untouched_and_are_served() {
    let databases = ["('order', 0, 10, 2, 0)", "('order', 0, 10, 2, 1)"].map(crate::tinyid::database);
    let [primary, secondary] = databases.each_ref().map(Database::jdbc_url);
    let properties = format!(
        "datasource.tinyid.names=a,b\ndatasource.tinyid.a.url={primary}?user=root&sslMode=PREFERRED\n\
         datasource.tinyid.b.url={secondary}\ndatasource.tinyid.b.username=root\ndatasource.tinyid.b.password="
    );
    let node = patient().prepare();
    import(&node, "tinyid", &properties);
    let before = databases.each_ref().map(Database::dump);
    assert_contains(&node.run(&DOCTOR), "Safe to run");
    assert_eq!(databases.each_ref().map(Database::dump), before);

    node.start();
    fahao_testkit::wait_until("both databases are leased from", || {
        node.get("/tinyid/id/nextSegmentIdSimple?token=tok&bizType=order");
        let leased =
            databases.each_ref().map(|database| database.numbers("SELECT max_id > 0 FROM tiny_id_info"));
        crate::support::is(leased, [[1], [1]])
    });
}
