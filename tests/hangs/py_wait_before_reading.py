# run: python3 $SRC
# expect: proved:wait-cycle
# cause: The script waits for its child before it reads the child's output.
import subprocess

child = subprocess.Popen(["head", "-c", "1000000", "/dev/zero"], stdout=subprocess.PIPE)
child.wait()  # STUCK
