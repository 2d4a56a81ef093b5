package io.fahao.benchmark;

import io.fahao.FahaoClient;
import io.fahao.Sequence;
import io.fahao.testkit.Cluster;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import me.ahoo.cosid.IdGenerator;
import me.ahoo.cosid.provider.DefaultIdGeneratorProvider;
import me.ahoo.cosid.provider.IdGeneratorProvider;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.SegmentChainId;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Threads;
import org.openjdk.jmh.annotations.Warmup;

/**
 * The cost of one ID, from a handle and by name. The fahao client has its default settings and is
 * filled over HTTP by a real server on SQLite. CosId is filled from a counter in this process, so
 * its refills cost next to nothing.
 */
@Fork(2)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
public abstract class NextIdBenchmark {
  private static final String NAME = "default";

  @Threads(1)
  public static class OneThread extends NextIdBenchmark {}

  @Threads(2)
  public static class TwoThreads extends NextIdBenchmark {}

  @Benchmark
  public long atomicLong(Bare state) {
    return state.counter.incrementAndGet();
  }

  @Benchmark
  public long cosIdHandle(CosId state) {
    return state.chain.generate();
  }

  @Benchmark
  public long cosIdByName(CosId state) {
    return ((IdGenerator) state.provider.getRequired(NAME)).generate();
  }

  @Benchmark
  public long fahaoHandle(Fahao state) {
    return state.sequence.nextId();
  }

  @Benchmark
  public long fahaoByName(Fahao state) {
    return state.client.nextId(NAME);
  }

  @State(Scope.Benchmark)
  public static class Bare {
    final AtomicLong counter = new AtomicLong();
  }

  @State(Scope.Benchmark)
  public static class Fahao {
    Cluster cluster;
    FahaoClient client;
    Sequence sequence;

    @Setup
    public void start() throws IOException {
      cluster = Cluster.start(1);
      client = FahaoClient.builder().servers(cluster.urls()).build();
      sequence = client.sequence(NAME);
    }

    @TearDown
    public void stop() throws IOException {
      client.close();
      cluster.close();
    }
  }

  @State(Scope.Benchmark)
  public static class CosId {
    final IdGeneratorProvider provider = new DefaultIdGeneratorProvider();
    SegmentChainId chain;

    @Setup
    public void start() {
      chain = new SegmentChainId(new InProcessSegments());
      provider.set(NAME, chain);
    }

    @TearDown
    public void stop() {
      chain.close();
    }
  }

  private static final class InProcessSegments implements IdSegmentDistributor {
    /** The size that the fahao client's leases reach under this load. */
    private static final long STEP = 10_000_000;

    private final AtomicLong granted = new AtomicLong();

    @Override
    public String getNamespace() {
      return "benchmark";
    }

    @Override
    public String getName() {
      return NAME;
    }

    @Override
    public long getStep() {
      return STEP;
    }

    @Override
    public long nextMaxId(long step) {
      return granted.addAndGet(step);
    }
  }
}
