// Three methods make 60%, 30% and 10% of the writes.
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;

public class Shares {
    static FileOutputStream file;

    static void large(int count) throws IOException {
        for (int i = 0; i < count; i++) file.write('x');
    }

    static void medium(int count) throws IOException {
        for (int i = 0; i < count; i++) file.write('x');
    }

    static void small(int count) throws IOException {
        for (int i = 0; i < count; i++) file.write('x');
    }

    public static void main(String[] arguments) throws Exception {
        file = new FileOutputStream(FileDescriptor.out);
        // The first rounds write nothing: a perf map names a method only once it is compiled.
        for (int round = -500; round < 100; round++) {
            int scale = round < 0 ? 0 : 10;
            large(6 * scale);
            medium(3 * scale);
            small(scale);
        }
    }
}
