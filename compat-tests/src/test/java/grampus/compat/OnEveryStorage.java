package grampus.compat;

import grampus.harness.Server.Kind;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Runs a test of what only Grampus promises on a directory and on a bucket, passing it the kind. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest
@EnumSource(value = Kind.class, names = {"DIRECTORY", "BUCKET"})
@interface OnEveryStorage {}
