//! `fahao import` on what Spring adds to a properties file: YAML, profiles and placeholders.

use fahao_testkit::Launch;

use crate::support::{assert_contains, launch};

const LEAF: &str = "
base: &base { username: depot, password: 007 }
server.port: 8282
leaf:
  name: depot-ids
  segment:
    <<: *base
    enable: yes
    url: jdbc:mysql://db.example/depot?useSSL=false  # the primary
  snowflake: { enable: true, zkAddress: 'zk.example:2181' }
---
spring: { profiles: live }
leaf.segment.url: jdbc:mysql://live.example/depot
";

/// The configuration if it succeeded, and all of standard error.
fn import(launch: Launch, system: &str, file: &str, text: &str) -> (Option<toml::Table>, String) {
    let node = launch.prepare();
    node.write(file, text);
    let output = node.cli(&["import", system, file]);
    let [config, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.success(), !config.is_empty(), "{notes}");
    (output.status.success().then(|| config.parse().unwrap()), notes)
}

#[test]
fn the_file_of_the_active_profile_is_read_over_the_given_one() {
    let node = launch().prepare();
    node.write("app.yml", "spring.profiles.active: cloud, live\nleaf: { name: depot, segment.enable: true }");
    node.write("app-cloud.properties", "leaf.jdbc.url=jdbc:mysql://cloud.example/ids\nserver.port=81");
    node.write(
        "app-live.yml",
        "leaf: { jdbc.url: 'jdbc:mysql://live.example/ids', snowflake.zk.address: zk.example }",
    );
    node.write("app-test.yml", "leaf.name: other");
    let config: toml::Table = node.run(&["import", "leaf", "app.yml"]).parse().unwrap();
    assert_eq!(
        ["http", "store", "coordinator"].map(|key| config[key].as_str().unwrap()),
        ["127.0.0.1:81", "mysql://live.example/ids", "zk://zk.example/snowflake/depot/fahao"]
    );
    assert_eq!(node.run(&["import", "leaf", "app-live.yml"]).parse(), Ok(config));
    node.write("tiny.properties", "spring.profiles.active=live\ndatasource.tinyid.names=one");
    node.write("tiny-live.properties", "datasource.tinyid.one.url=jdbc:mysql://a.example/t");
    assert_contains(&node.run(&["import", "tinyid", "tiny.properties"]), "mysql://a.example/t");
}

#[test]
fn yaml_is_read_as_spring_reads_it() {
    let expected = toml::toml! {
        http = "127.0.0.1:8282"
        allow_anonymous = true
        store = "mysql://depot:007@db.example/depot?ssl-mode=disabled"
        coordinator = "zk://zk.example:2181/snowflake/depot-ids/fahao"
        [sequences.snowflake]
        kind = "snowflake"
        layout = "leaf"
        workers = { leaf = "depot-ids" }
    };
    for text in [LEAF.into(), format!("\u{feff}{}", LEAF.replace('\n', "\r\n"))] {
        let (config, notes) = import(launch(), "leaf", "application.yml", &text);
        assert_eq!(config.as_ref(), Some(&expected));
        assert_contains(&notes, "the profile \"live\" was left out");
    }
    let (config, _) = import(launch().env("SPRING_PROFILES_ACTIVE", "live"), "leaf", "a.YAML", LEAF);
    assert_eq!(config.unwrap()["store"].as_str(), Some("mysql://depot:007@live.example/depot"));

    let tinyid = "datasource:\n  tinyid:\n    names: [one, two]\n    one: { url: 'jdbc:mysql://a.example/t' }\n    \
                  two: { url: 'jdbc:mysql://b.example/t', password: ~ }";
    let expected = toml::toml! {
        http = "127.0.0.1:9999"
        store = "mysql://a.example/t"
        tinyid_stores = ["main", "tinyid-two"]
        [stores.tinyid-two]
        url = "mysql://b.example/t"
    };
    assert_eq!(import(launch(), "tinyid", "application.yml", tinyid).0, Some(expected));
    assert_contains(&import(launch(), "leaf", "a.yml", "leaf:\n  name: [open").1, "a.yml is no YAML");
}

#[test]
fn placeholders_come_from_the_environment_then_the_file_then_the_default() {
    let text = "leaf.segment.enable=${DEPOT_ON:true}\ndepot.name=depot\nleaf.jdbc.username=${depot.name:nobody}\n\
                leaf.jdbc.url=${DEPOT_URL:jdbc:mysql://${depot.host:db.example}/${depot.name}}\n\
                leaf.jdbc.password=${DEPOT_SECRET:a$b}";
    let store = |launch| {
        let (config, notes) = import(launch, "leaf", "leaf.properties", text);
        (config.unwrap()["store"].as_str().unwrap().to_owned(), notes)
    };
    let (url, notes) = store(launch());
    assert_eq!(url, "mysql://depot:a%24b@db.example/depot");
    assert_contains(&notes, "DEPOT_ON is not set here, so its default is used");
    assert!(!notes.contains("not used"), "{notes}");

    let (url, notes) = store(
        launch().env("DEPOT_HOST", "live.example").env("DEPOT_NAME", "d2").env("DEPOT_SECRET", "s3cret"),
    );
    assert_eq!(url, "mysql://d2:s3cret@live.example/d2");
    assert!(
        notes.contains("DEPOT_SECRET is taken from the environment") && !notes.contains("s3cret"),
        "{notes}"
    );

    for switch in ["${DEPOT_ON}", "${leaf.segment.enable}${leaf.segment.enable}"] {
        let (config, notes) =
            import(launch(), "leaf", "leaf.properties", &text.replace("${DEPOT_ON:true}", switch));
        assert_eq!(config, None);
        assert_contains(&notes, "leaf.segment.enable holds a placeholder without a value");
    }
}

#[test]
fn a_failure_names_the_keys_that_were_not_used() {
    let text = "leaf.segment.enable=true\nleaf.jbdc.url=jdbc:mysql://db.example/depot";
    let (config, notes) = import(launch(), "leaf", "leaf.properties", text);
    assert_eq!(config, None);
    assert_contains(&notes, "leaf.jdbc.url is empty");
    assert_contains(&notes, "not used: leaf.jbdc.url");
}
