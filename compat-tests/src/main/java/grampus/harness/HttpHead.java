package grampus.harness;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** The first line and the headers of an HTTP/1.1 request or reply, kept as they came so that signatures hold. */
record HttpHead(List<String> lines) {
  static HttpHead read(InputStream in) throws IOException {
    List<String> lines = new ArrayList<>();
    for (String line = readLine(in); !line.isEmpty(); line = readLine(in)) {
      lines.add(line);
    }
    return new HttpHead(lines);
  }

  /** Of the first line: a request's method and target are words 0 and 1, and a reply's status is word 1. */
  String word(int index) {
    return lines.get(0).split(" ")[index];
  }

  /** Empty if the header is absent. */
  String header(String name) {
    for (String line : lines) {
      if (line.startsWith(":", name.length()) && line.regionMatches(true, 0, name, 0, name.length())) {
        return line.substring(name.length() + 1).trim();
      }
    }
    return "";
  }

  boolean endsConnection() {
    return header("Connection").equalsIgnoreCase("close");
  }

  void write(OutputStream out) throws IOException {
    writeLine(out, String.join("\r\n", lines) + "\r\n");
  }

  /** Copies the body that follows, with its framing. One that states neither a length nor chunks is empty. */
  void copyBody(InputStream in, OutputStream out, byte[] buffer) throws IOException {
    if (!header("Transfer-Encoding").equalsIgnoreCase("chunked")) {
      String length = header("Content-Length");
      copy(in, out, length.isEmpty() ? 0 : Long.parseLong(length), buffer);
      return;
    }
    for (long size = copyChunkSize(in, out); size > 0; size = copyChunkSize(in, out)) {
      copy(in, out, size + "\r\n".length(), buffer);
    }
    for (String trailer : read(in).lines) {
      writeLine(out, trailer);
    }
    writeLine(out, "");
  }

  private static long copyChunkSize(InputStream in, OutputStream out) throws IOException {
    String line = readLine(in);
    writeLine(out, line);
    return Long.parseLong(line.split(";")[0].trim(), 16);
  }

  private static void copy(InputStream in, OutputStream out, long length, byte[] buffer) throws IOException {
    long left = length;
    while (left > 0) {
      int count = in.read(buffer, 0, (int) Math.min(left, buffer.length));
      if (count < 0) {
        throw new EOFException();
      }
      out.write(buffer, 0, count);
      left -= count;
    }
  }

  private static String readLine(InputStream in) throws IOException {
    StringBuilder line = new StringBuilder(128);
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new EOFException();
      }
      if (next != '\r') {
        line.append((char) next);
      }
    }
    return line.toString();
  }

  private static void writeLine(OutputStream out, String line) throws IOException {
    out.write((line + "\r\n").getBytes(StandardCharsets.ISO_8859_1));
  }
}
