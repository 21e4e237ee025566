import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.Reader;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/** Runs Debezium with the properties in the first file until its input ends. The second file gets a line for each event. */
public class DebeziumRunner {
  public static void main(String[] args) throws Exception {
    boolean withKeys = Boolean.getBoolean("withKeys");
    Properties properties = new Properties();
    try (Reader reader = Files.newBufferedReader(Path.of(args[0]))) {
      properties.load(reader);
    }
    try (Writer out = Files.newBufferedWriter(Path.of(args[1]));
        DebeziumEngine<ChangeEvent<String, String>> engine = DebeziumEngine.create(Json.class)
            .using(properties)
            .using((succeeded, message, error) -> {
              if (succeeded) return;
              System.err.println(message);
              Runtime.getRuntime().halt(1);
            })
            .notifying((events, committer) -> {
              try {
                for (ChangeEvent<String, String> event : events) {
                  out.write((withKeys ? event.key() + "\t" : "") + event.value() + "\n");
                }
                out.flush();
              } catch (java.io.IOException error) {
                throw new java.io.UncheckedIOException(error);
              }
              for (ChangeEvent<String, String> event : events) committer.markProcessed(event);
              committer.markBatchFinished();
            })
            .build()) {
      new Thread(engine).start();
      System.in.readAllBytes();
    }
    System.exit(0);
  }
}
