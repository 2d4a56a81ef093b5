<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>fahao-testkit</artifactId>
  <description>Throwaway servers, real and mock, for the tests and the benchmark.</description>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-api</artifactId>
      <version>${junit.version}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
