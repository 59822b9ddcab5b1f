package grampus.compat;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Like {@link OnEveryServer}, and twice for each: the test's second argument is the blocking or the async admin. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@Tag(OnEveryServer.TAG)
@ParameterizedTest(autoCloseArguments = false)
@MethodSource("grampus.compat.Admins#shared")
@interface OnEveryAdmin {}
