package grampus.compat;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Like {@link OnEveryServer}, for a test that starts a server of its own: it is passed only the kind. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@Tag(OnEveryServer.TAG)
@ParameterizedTest
@MethodSource("grampus.compat.Fixture#kinds")
@interface OnEveryKind {}
