import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.client.RMDelegationTokenIdentifier;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** Gets, uses, renews and cancels a delegation token of the ResourceManager, as a workflow engine does. */
public class DelegationTokens {
  static final YarnConfiguration conf = new YarnConfiguration();

  static YarnClient client() {
    YarnClient client = YarnClient.createYarnClient();
    client.init(conf);
    client.start();
    return client;
  }

  /** Acts as one who has only the token. */
  static void holding(Token<?> token, String what, PrivilegedExceptionAction<Object> action) {
    UserGroupInformation holder = UserGroupInformation.createRemoteUser("holder");
    holder.addToken(token);
    try {
      System.out.println(what + ": " + holder.doAs(action));
    } catch (Exception thrown) {
      // doAs wraps what is no IOException.
      Throwable refusal = thrown instanceof RuntimeException ? thrown.getCause() : thrown;
      String cause = refusal.getMessage().split(":")[0].replaceAll(".*\\.", "");
      System.out.println(what + ": " + refusal.getClass().getSimpleName() + " of " + cause);
    }
  }

  public static void main(String[] args) throws Exception {
    Text self = new Text(UserGroupInformation.getCurrentUser().getUserName());
    Token<RMDelegationTokenIdentifier> token =
        ConverterUtils.convertFromYarn(client().getRMDelegationToken(self), ClientRMProxy.getRMDelegationTokenService(conf));
    RMDelegationTokenIdentifier id = token.decodeIdentifier();
    System.out.println("owner: " + id.getUser().getUserName() + ", renewer: " + id.getRenewer());
    System.out.println("days: " + (id.getMaxDate() - id.getIssueDate()) / 86400000);
    holding(token, "applications", () -> client().getApplications().size());
    holding(token, "another", () -> client().getRMDelegationToken(self));
    System.out.println("renewed for hours: " + (token.renew(conf) - id.getIssueDate()) / 3600000);
    token.cancel(conf);
    holding(token, "cancelled", () -> client().getApplications().size());
  }
}
