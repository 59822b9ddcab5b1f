package grampus.compat;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.hbase.protobuf.generated.AccessControlProtos;
import org.apache.hadoop.hbase.protobuf.generated.AuthenticationProtos;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos;
import org.apache.hadoop.hbase.shaded.protobuf.generated.RPCProtos;
import org.apache.hbase.thirdparty.com.google.common.reflect.ClassPath;
import org.apache.hbase.thirdparty.com.google.common.reflect.ClassPath.ClassInfo;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.DescriptorProto;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.EnumDescriptorProto;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.ServiceDescriptorProto;
import org.apache.hbase.thirdparty.com.google.protobuf.Descriptors.FileDescriptor;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Compares hbase-protos with the descriptors compiled into the stock jars. */
class ProtosTest {
  private static Set<String> ours;
  private static Set<String> stock;

  @BeforeAll
  static void readDescriptors() throws Exception {
    Process example = new ProcessBuilder(Checkout.path("target/debug/examples/descriptors").toString()).start();
    // The Spark connector's message is in none of HBase's jars. The connector's own test proves it.
    ours = declarations(FileDescriptorSet.parseFrom(example.getInputStream()).getFileList().stream()
        .filter(file -> !file.getPackage().equals("google.protobuf")
            && !file.getName().equals("spark.proto")).toList());
    assertEquals(0, example.waitFor());

    List<FileDescriptorProto> files = new ArrayList<>();
    for (ClassInfo type : ClassPath.from(RPCProtos.class.getClassLoader())
        .getTopLevelClasses(RPCProtos.class.getPackageName())) {
      if (type.load().getMethod("getDescriptor").invoke(null) instanceof FileDescriptor file) {
        files.add(file.toProto());
      }
    }
    // Coprocessor services are only in the jar that uses the unshaded protobuf.
    files.add(FileDescriptorProto.parseFrom(MultiRowMutationProtos.getDescriptor().toProto().toByteArray()));
    files.add(FileDescriptorProto.parseFrom(AuthenticationProtos.getDescriptor().toProto().toByteArray()));
    files.add(FileDescriptorProto.parseFrom(AccessControlProtos.getDescriptor().toProto().toByteArray()));
    stock = declarations(files);
  }

  @Test
  void everythingThatWeDeclareIsInTheStockJars() {
    assertTrue(ours.contains(".hbase.pb.Get: LABEL_REQUIRED TYPE_BYTES row = 1"), "nothing was read");
    assertEquals(List.of(), ours.stream().filter(line -> !stock.contains(line)).toList());
  }

  /** Java rejects a message without them. */
  @Test
  void ourMessagesHaveAllTheirRequiredFields() {
    assertEquals(List.of(), stock.stream().filter(line -> line.contains(": LABEL_REQUIRED ") && !ours.contains(line))
        .filter(line -> ours.contains("message " + line.substring(0, line.indexOf(':')))).toList());
  }

  /** One line for each message, field, enum, value, service and method. */
  private static Set<String> declarations(List<FileDescriptorProto> files) {
    Set<String> lines = new TreeSet<>();
    for (FileDescriptorProto file : files) {
      String scope = "." + file.getPackage();
      addTypes(scope, file.getMessageTypeList(), file.getEnumTypeList(), lines);
      for (ServiceDescriptorProto service : file.getServiceList()) {
        String name = scope + "." + service.getName();
        lines.add("service " + name);
        service.getMethodList().forEach(method -> lines.add(
            "%s: %s(%s) %s".formatted(name, method.getName(), method.getInputType(), method.getOutputType())));
      }
    }
    return lines;
  }

  private static void addTypes(
      String scope, List<DescriptorProto> messages, List<EnumDescriptorProto> enums, Set<String> lines) {
    for (DescriptorProto message : messages) {
      String name = scope + "." + message.getName();
      lines.add("message " + name);
      message.getFieldList().forEach(field -> lines.add(name + ": " + describe(field)));
      addTypes(name, message.getNestedTypeList(), message.getEnumTypeList(), lines);
    }
    for (EnumDescriptorProto type : enums) {
      String name = scope + "." + type.getName();
      // The first value is the default of every field that names none.
      lines.add("enum " + name + " starting with " + type.getValue(0).getName());
      type.getValueList().forEach(value -> lines.add(name + ": " + value.getName() + " = " + value.getNumber()));
    }
  }

  private static String describe(FieldDescriptorProto field) {
    return field.getLabel() + " " + field.getType() + field.getTypeName() + " " + field.getName() + " = "
        + field.getNumber() + (field.hasDefaultValue() ? " default " + field.getDefaultValue() : "")
        + (field.getOptions().getPacked() ? " packed" : "");
  }
}
