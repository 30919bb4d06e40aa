import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.security.PrivilegedExceptionAction;
import java.util.Collections;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.cli.RMAdminCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.Records;

/**
 * Takes a step for each argument, and prints a line for each, so that one JVM does for many. A step is
 * "LEVEL USER COMMAND". LEVEL is the only one that it accepts, and USER is whom it acts for; "-" leaves either as it is.
 * COMMAND is "run" for an unmanaged application, "hdfs" for a new directory, or else the arguments of rmadmin.
 * It signs in by the token file if there is one, and otherwise by the ticket cache.
 */
public class ProtectedCalls {
  /** This is longer than SASL's buffer. */
  static final String LONG = new String(new char[100_000]).replace('\0', 'x');

  public static void main(String[] steps) throws Exception {
    for (String step : steps) {
      String[] words = step.split(" ", 3);
      Configuration conf = new YarnConfiguration();
      if (!words[0].equals("-")) {
        conf.set("hadoop.rpc.protection", words[0]);
      }
      conf.set("yarn.resourcemanager.connect.max-wait.ms", System.getenv().getOrDefault("CONNECT_MAX_WAIT_MS", "3000"));
      UserGroupInformation user = login();
      if (!words[1].equals("-")) {
        user = UserGroupInformation.createProxyUser(words[1], user);
      }
      String outcome;
      try {
        outcome = user.doAs((PrivilegedExceptionAction<String>) () -> take(words[2], conf));
      } catch (Exception e) {
        outcome = e + " " + e.getCause();
      }
      System.out.println(outcome.trim().replace('\n', ' '));
    }
  }

  static String take(String command, Configuration conf) throws Exception {
    switch (command) {
      case "run":
        return run(conf);
      case "hdfs":
        return makeDirectory(conf);
      default:
        return rmadmin(command.split(" "), conf);
    }
  }

  static String makeDirectory(Configuration conf) throws Exception {
    FileSystem files = FileSystem.get(conf);
    Path path = new Path("/tmp/" + UUID.randomUUID());
    files.mkdirs(path);
    return files.getScheme() + " directory of " + files.getFileStatus(path).getOwner();
  }

  static String rmadmin(String[] args, Configuration conf) throws Exception {
    PrintStream out = System.out, err = System.err;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true));
    System.setErr(System.out);
    try {
      int exit = ToolRunner.run(conf, new RMAdminCLI(), args);
      return "exit " + exit + " " + printed;
    } finally {
      System.setOut(out);
      System.setErr(err);
    }
  }

  /** Each is new, as Hadoop would give the same user the connection of an earlier level. */
  static UserGroupInformation login() throws Exception {
    if (System.getenv("HADOOP_TOKEN_FILE_LOCATION") == null) {
      return UserGroupInformation.getUGIFromTicketCache(System.getenv("KRB5CCNAME").replace("FILE:", ""), null);
    }
    UserGroupInformation user = UserGroupInformation.createRemoteUser(UserGroupInformation.getLoginUser().getUserName());
    user.addCredentials(UserGroupInformation.getLoginUser().getCredentials());
    return user;
  }

  static String run(Configuration conf) throws Exception {
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf);
      yarn.start();
      ApplicationSubmissionContext context = yarn.createApplication().getApplicationSubmissionContext();
      context.setUnmanagedAM(true);
      context.setAMContainerSpec(launch());
      ApplicationId id = yarn.submitApplication(context);
      while (yarn.getAMRMToken(id) == null) {
        Thread.sleep(20);
      }
      UserGroupInformation master = UserGroupInformation.createRemoteUser("master");
      master.addToken(yarn.getAMRMToken(id));
      master.doAs((PrivilegedExceptionAction<Void>) () -> runContainer(conf));
      listLongNames(yarn, conf);
      return "ran as " + yarn.getApplicationReport(id).getUser();
    }
  }

  /** Adds applications until the reply that lists them is longer than SASL's buffer. */
  static void listLongNames(YarnClient yarn, Configuration conf) throws Exception {
    ApplicationClientProtocol rm = ClientRMProxy.createRMProxy(conf, ApplicationClientProtocol.class);
    while (yarn.getApplications().stream().mapToInt(app -> app.getName().length()).sum() < 70_000) {
      ApplicationSubmissionContext context = yarn.createApplication().getApplicationSubmissionContext();
      context.setUnmanagedAM(true);
      context.setApplicationName(LONG.substring(0, 1000));
      context.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
      rm.submitApplication(SubmitApplicationRequest.newInstance(context));
    }
  }

  static ContainerLaunchContext launch() {
    ContainerLaunchContext launch = Records.newRecord(ContainerLaunchContext.class);
    launch.setEnvironment(Collections.singletonMap("LONG", LONG));
    launch.setCommands(Collections.singletonList("test ${#LONG} = " + LONG.length()));
    return launch;
  }

  static Void runContainer(Configuration conf) throws Exception {
    try (AMRMClient<AMRMClient.ContainerRequest> rm = AMRMClient.createAMRMClient();
        NMClient node = NMClient.createNMClient()) {
      rm.init(conf);
      rm.start();
      node.init(conf);
      node.start();
      rm.registerApplicationMaster("", 0, "");
      rm.addContainerRequest(
          new AMRMClient.ContainerRequest(Resource.newInstance(256, 1), null, null, Priority.newInstance(0)));
      Integer exit = null;
      while (exit == null) {
        AllocateResponse response = rm.allocate(0);
        for (Container container : response.getAllocatedContainers()) {
          node.startContainer(container, launch());
        }
        for (ContainerStatus status : response.getCompletedContainersStatuses()) {
          exit = status.getExitStatus();
        }
        Thread.sleep(20);
      }
      if (exit != 0) {
        throw new IllegalStateException("the container exited with " + exit);
      }
      rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
      return null;
    }
  }
}
