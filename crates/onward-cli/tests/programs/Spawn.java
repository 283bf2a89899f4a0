// Java waits for a child on a thread with a very small stack, which a large static TLS breaks.
public class Spawn {
  public static void main(String[] arguments) throws Exception {
    System.out.println(new ProcessBuilder("sh", "-c", "exit 7").start().waitFor());
  }
}
