package grampus.compat;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs a test once for each kind of server in {@code -Dgrampus.servers}, passing it a {@link Fixture}. The tag is what
 * {@code make test-hbase} selects: such a test must pass on real HBase.
 */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@Tag(OnEveryServer.TAG)
@ParameterizedTest(autoCloseArguments = false)
@MethodSource("grampus.compat.Fixture#shared")
@interface OnEveryServer {
  String TAG = "same-as-hbase";
}
