<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>fahao-integrations</artifactId>
  <description>Makes Hibernate, MyBatis-Plus, ShardingSphere, Micrometer and Jackson work with fahao.</description>

  <properties>
    <!-- The frameworks carry annotations of libraries that are not needed here. -->
    <lint.module>,-classfile</lint.module>
  </properties>

  <dependencyManagement>
    <dependencies>
      <!-- Jackson 2 and 3 share these, and 3 needs the newer. -->
      <dependency>
        <groupId>com.fasterxml.jackson.core</groupId>
        <artifactId>jackson-annotations</artifactId>
        <version>2.21</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <!-- An application brings the frameworks that it uses. A class here is loaded only with its own. -->
  <dependencies>
    <dependency>
      <groupId>io.fahao</groupId>
      <artifactId>fahao-client</artifactId>
    </dependency>
    <dependency>
      <groupId>org.hibernate.orm</groupId>
      <artifactId>hibernate-core</artifactId>
      <version>6.6.53.Final</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>com.baomidou</groupId>
      <artifactId>mybatis-plus-core</artifactId>
      <version>${mybatis-plus.version}</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-core</artifactId>
      <version>${micrometer.version}</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson2.version}</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson3.version}</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.apache.shardingsphere</groupId>
      <artifactId>shardingsphere-infra-algorithm-key-generator-core</artifactId>
      <version>${shardingsphere.version}</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>io.fahao</groupId>
      <artifactId>fahao-testkit</artifactId>
      <scope>test</scope>
    </dependency>
    <!-- Without the parsers of other databases, which are most of its size. -->
    <dependency>
      <groupId>org.apache.shardingsphere</groupId>
      <artifactId>shardingsphere-jdbc</artifactId>
      <version>${shardingsphere.version}</version>
      <scope>test</scope>
      <exclusions>
        <exclusion>
          <groupId>org.apache.shardingsphere</groupId>
          <artifactId>shardingsphere-parser-sql-oracle</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.apache.shardingsphere</groupId>
          <artifactId>shardingsphere-parser-sql-sqlserver</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.apache.shardingsphere</groupId>
          <artifactId>shardingsphere-parser-sql-opengauss</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.apache.shardingsphere</groupId>
          <artifactId>shardingsphere-parser-sql-postgresql</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.apache.shardingsphere</groupId>
          <artifactId>shardingsphere-parser-sql-firebird</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.zaxxer</groupId>
      <artifactId>HikariCP</artifactId>
      <version>4.0.3</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.h2database</groupId>
      <artifactId>h2</artifactId>
      <version>${h2.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>${junit.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
