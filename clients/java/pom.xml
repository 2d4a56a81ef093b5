<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.fahao</groupId>
  <artifactId>fahao-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Java libraries for fahao, the distributed ID service.</description>

  <licenses>
    <license>
      <name>MIT</name>
    </license>
  </licenses>

  <modules>
    <module>testkit</module>
    <module>client</module>
    <module>spring-boot-starter</module>
    <module>example</module>
    <module>benchmark</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>8</maven.compiler.release>
    <junit.version>5.14.5</junit.version>
    <!-- The last release that runs on JDK 17. -->
    <google-java-format.version>1.28.0</google-java-format.version>
    <!-- A module or profile that must turn a lint off says why where it sets one of these. -->
    <lint.module/>
    <lint.jdk/>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.fahao</groupId>
        <artifactId>fahao-client</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.fahao</groupId>
        <artifactId>fahao-spring-boot-starter</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.fahao</groupId>
        <artifactId>fahao-testkit</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <parameters>true</parameters>
          <showWarnings>true</showWarnings>
          <compilerArgs>
            <arg>-Xlint:all${lint.module}${lint.jdk}</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <!-- A relative path to the server binary then means the same in every module. -->
          <workingDirectory>${project.basedir}/..</workingDirectory>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <systemPropertyVariables>
            <junit.jupiter.execution.timeout.default>3m</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.4</version>
      </plugin>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
        <configuration>
          <java>
            <googleJavaFormat>
              <version>${google-java-format.version}</version>
            </googleJavaFormat>
          </java>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>check</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>newer-jdk</id>
      <activation>
        <jdk>[21,)</jdk>
      </activation>
      <properties>
        <!-- These compilers warn about targeting Java 8, which is the point of the client. -->
        <lint.jdk>,-options</lint.jdk>
        <!-- The first release that runs on JDK 25. -->
        <google-java-format.version>1.30.0</google-java-format.version>
      </properties>
    </profile>
  </profiles>
</project>
